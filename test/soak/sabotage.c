/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Linked into a copy of the hub, to show that each of the soak's checks can fail. SABOTAGE is
 * "send" or "write" for a wrong byte in those, "stall", "heap", "mapping" or "descriptors".
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <dpverbs/cm.h>

enum { LEAK_BYTES = 8 << 20 };

__typeof__(dpv_post_send) __real_dpv_post_send, __wrap_dpv_post_send;
__typeof__(dpv_cm_accept) __real_dpv_cm_accept, __wrap_dpv_cm_accept;

static bool wanted(const char *kind)
{
	const char *chosen = getenv("SABOTAGE");

	return chosen && !strcmp(chosen, kind);
}

int __wrap_dpv_post_send(struct dpv_qp *qp, struct dpv_send_wr *wr, struct dpv_send_wr **bad_wr)
{
	if (wanted("stall"))
		return 0;
	if ((wanted("send") && wr->opcode == DPV_WR_SEND) ||
	    (wanted("write") && wr->opcode == DPV_WR_RDMA_WRITE && wr->sg_list->length))
		((uint8_t *)(uintptr_t)wr->sg_list->addr)[wr->sg_list->length - 1] ^= 1;
	return __real_dpv_post_send(qp, wr, bad_wr);
}

int __wrap_dpv_cm_accept(struct dpv_cm_id *id, const struct dpv_cm_param *param)
{
	static void *volatile leaked;
	static bool has_leaked_descriptor;

	if (wanted("heap"))
		leaked = malloc(LEAK_BYTES);
	if (wanted("mapping"))
		leaked = mmap(NULL, LEAK_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	/* A single one must show. */
	if (wanted("descriptors") && !has_leaked_descriptor)
		has_leaked_descriptor = dup(STDIN_FILENO) >= 0;
	(void)leaked;
	return __real_dpv_cm_accept(id, param);
}
