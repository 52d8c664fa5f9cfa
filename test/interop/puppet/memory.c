/* SPDX-License-Identifier: BSD-3-Clause */
/* The one piece of memory, and regions and windows in it. */
#include <errno.h>
#include <stdalign.h>

#include "puppet.h"

static alignas(8) uint8_t memory[32768];

static int do_store(void)
{
	size_t offset = next_number() % sizeof(memory);

	next_bytes(memory + offset, sizeof(memory) - offset);
	return 0;
}

static int do_load(void)
{
	put_number("addr", (uintptr_t)memory);
	put_bytes("bytes", memory, sizeof(memory));
	return 0;
}

static int do_reg_mr(void)
{
	struct dpv_pd *pd = next_pointer();
	void *addr = next_pointer();
	size_t length = next_number();
	struct dpv_mr *mr = dpv_reg_mr(pd, addr, length, next_number());

	if (!mr)
		return -errno;
	put_number("lkey", dpv_mr_lkey(mr));
	put_number("rkey", dpv_mr_rkey(mr));
	return put_handle(mr);
}

static int do_dereg_mr(void)
{
	return dpv_dereg_mr(next_pointer());
}

static int do_alloc_mw(void)
{
	struct dpv_pd *pd = next_pointer();
	struct dpv_mw *mw = dpv_alloc_mw(pd, next_number());

	if (!mw)
		return -errno;
	put_number("rkey", dpv_mw_rkey(mw));
	return put_handle(mw);
}

static int do_dealloc_mw(void)
{
	return dpv_dealloc_mw(next_pointer());
}

static int do_bind_mw(void)
{
	struct dpv_qp *qp = next_pointer();
	struct dpv_mw_bind bind = { .wr_id = next_number(), .send_flags = DPV_SEND_SIGNALED };
	struct dpv_mw *mw = next_pointer();
	int ret;

	next_bind_info(&bind.bind_info);
	ret = dpv_bind_mw(qp, mw, &bind);
	put_number("rkey", dpv_mw_rkey(mw));
	return ret;
}

const struct verb memory_verbs[] = {
	{ "store", do_store },       { "load", do_load },
	{ "reg_mr", do_reg_mr },     { "dereg_mr", do_dereg_mr },
	{ "alloc_mw", do_alloc_mw }, { "dealloc_mw", do_dealloc_mw },
	{ "bind_mw", do_bind_mw },   { NULL, NULL },
};
