/* SPDX-License-Identifier: BSD-3-Clause */
#include "goodput.h"

#include <errno.h>

#include "util/clock.h"

enum { SENDER, RECEIVER, WORDS = WRITE_BYTES / 8, SLOT_COUNT = PATHS * WRITES_PER_QP };

static uint64_t memory[2][SLOT_COUNT][WORDS];

struct run {
	struct port ports[2];
	struct dpv_qp *qps[PATHS][2];
	struct dpv_ah *ah;
	/* Slots that hold a message which is not yet posted. */
	bool is_ready[SLOT_COUNT];
	uint64_t bytes;
	unsigned int failed;
};

static struct dpv_qp *create_qp(struct port *port, enum dpv_qp_type type)
{
	struct dpv_qp *qp = dpv_create_qp(
		port->pd, &(struct dpv_qp_init_attr){ .send_cq = port->cq, .qp_type = type });

	MUST(qp);
	return qp;
}

/* A label below 0x4000 is the low bits of the UDP source port. */
static uint32_t flow_label_for(uint32_t host, unsigned int path)
{
	uint32_t label = 1;

	while (path_of(host, 0xc000 | label) != path)
		label++;
	return label;
}

static void connect_pair(struct dpv_qp *qps[2], enum dpv_qp_type type, unsigned int path)
{
	for (uint32_t host = 0; host < 2; host++) {
		const struct dpv_qp_attr attr = {
			.ah_attr.grh.flow_label = flow_label_for(host, path),
			.timeout = RC_TIMEOUT,
			.qkey = QKEY,
		};
		struct dpv_endpoint peer;

		MUST(!dpv_query_endpoint(qps[!host], &peer));
		if (type == DPV_QPT_SRD)
			MUST(!dpv_connect_qp(qps[host], NULL, &attr, DPV_QP_QKEY));
		else
			MUST(!dpv_connect_qp(qps[host], &peer, &attr, DPV_QP_AV | DPV_QP_TIMEOUT));
	}
}

/* No word is ever used twice, in this run or another. */
static void fill(struct run *run, unsigned int slot)
{
	static uint64_t words;
	uint64_t first = words + 1;

	for (unsigned int i = 0; i < WORDS; i++)
		memory[SENDER][slot][i] = first + i;
	words += WORDS;
	run->is_ready[slot] = true;
}

static void post(struct run *run, unsigned int slot)
{
	struct dpv_qp **qps = run->qps[slot / WRITES_PER_QP];
	struct dpv_sge sge = { (uintptr_t)memory[SENDER][slot], WRITE_BYTES,
			       dpv_mr_lkey(run->ports[SENDER].mr) };
	struct dpv_send_wr wr = { .wr_id = slot,
				  .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = DPV_WR_RDMA_WRITE,
				  .send_flags = DPV_SEND_SIGNALED };
	int error;

	wr.wr.rdma.remote_addr = (uintptr_t)memory[RECEIVER][slot];
	wr.wr.rdma.rkey = dpv_mr_rkey(run->ports[RECEIVER].mr);
	wr.wr.ud.ah = run->ah;
	wr.wr.ud.remote_qpn = dpv_qp_num(qps[RECEIVER]);
	wr.wr.ud.remote_qkey = QKEY;
	error = dpv_post_send(qps[SENDER], &wr, NULL);
	MUST(!error || error == -ENOMEM);
	run->is_ready[slot] = error;
}

static void reap(struct run *run)
{
	struct dpv_wc wc;

	while (dpv_poll_cq(run->ports[SENDER].cq, 1, &wc) == 1) {
		if (wc.status != DPV_WC_SUCCESS) {
			run->failed++;
			continue;
		}
		if (memcmp(memory[SENDER][wc.wr_id], memory[RECEIVER][wc.wr_id], WRITE_BYTES) != 0)
			errx(1, "a WRITE completed, and its data is not there");
		run->bytes += WRITE_BYTES;
		fill(run, wc.wr_id);
	}
}

static void run_for(struct run *run, uint64_t time)
{
	for (uint64_t end = virtual_now + time; virtual_now < end; virtual_now += USEC) {
		paths_run();
		dpv_progress(run->ports[RECEIVER].device);
		reap(run);
		for (unsigned int slot = 0; slot < SLOT_COUNT; slot++)
			if (run->is_ready[slot])
				post(run, slot);
	}
}

static void start(struct run *run, const struct stream *stream)
{
	paths_open(run->ports, stream->path_gbps);
	for (int host = 0; host < 2; host++)
		port_open(&run->ports[host], 2, SLOT_COUNT, memory[host], sizeof(memory[host]));
	run->ah = port_create_ah(&run->ports[SENDER], RECEIVER);
	for (unsigned int i = 0; i < stream->qps; i++) {
		for (int host = 0; host < 2; host++)
			run->qps[i][host] = create_qp(&run->ports[host], stream->type);
		connect_pair(run->qps[i], stream->type, i);
	}
	for (unsigned int slot = 0; slot < stream->qps * WRITES_PER_QP; slot++)
		fill(run, slot);
}

static void finish(struct run *run, const struct stream *stream)
{
	for (unsigned int i = 0; i < stream->qps; i++)
		MUST(!dpv_destroy_qp(run->qps[i][SENDER]) &&
		     !dpv_destroy_qp(run->qps[i][RECEIVER]));
	MUST(!dpv_destroy_ah(run->ah));
	port_close(&run->ports[SENDER]);
	port_close(&run->ports[RECEIVER]);
	paths_close();
}

struct goodput measure_goodput(const struct stream *stream)
{
	struct run run = { 0 };

	start(&run, stream);
	run_for(&run, WARM_UP_MS * MSEC);
	paths_harm(stream->harm);
	run.bytes = 0;
	run_for(&run, MEASURED_MS * MSEC);
	finish(&run, stream);
	return (struct goodput){ 8.0 * (double)run.bytes / (MEASURED_MS * MSEC), run.failed };
}
