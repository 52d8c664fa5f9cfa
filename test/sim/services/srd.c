/* SPDX-License-Identifier: BSD-3-Clause */
/* SRD: every QP sends to every other, at most once, whatever restarts or is forgotten. */
#include <string.h>

#include "../packet.h"
#include "../sim.h"
#include "services.h"

enum { SRD_ACK = 0xd1, SRDETH_BYTES = 8, DETH_BYTES = 8, ICRC_BYTES = 4 };

static struct dpv_ah *handles[MAX_PARTIES][MAX_PORTS];
static struct dpv_qp *strangers[MAX_PORTS];

static void cast_srd(void)
{
	FOR_EACH_NODE(node) {
		cast_party(node, true, true);
		for (uint32_t more = draw(0, 3); more; more--)
			cast_party(node, chance(0.5), true);
	}
	/* With no timeout, a peer that holds up others does so for ever. */
	if (!stage.scenario.faults.fatal_frame && chance(0.3))
		stage.timers.timeout = 0;
}

static bool route_srd(struct message *message)
{
	return message->to->node != message->from->node || chance(0.2);
}

static void open_srd(struct node *node)
{
	const struct dpv_qp_init_attr init = { .send_cq = node->cq, .qp_type = DPV_QPT_UD };
	const struct dpv_qp_attr attr = { .qkey = STRANGER_QKEY };

	MUST(strangers[node->index] = dpv_create_qp(node->pd, &init));
	MUST(!dpv_connect_qp(strangers[node->index], NULL, &attr, DPV_QP_QKEY));
	node->stranger = dpv_qp_num(strangers[node->index]);
	FOR_EACH_PARTY(party) {
		if (party->node != node)
			continue;
		/* In order, so that each has its first number again after a restart. */
		party_create_qp(party, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_SRD });
		FOR_EACH_NODE(far) {
			const struct dpv_ah_attr way = { .grh.dgid = gid_of(far) };

			MUST(handles[party->index][far->index] = dpv_create_ah(party->pd, &way));
		}
	}
}

static void close_srd(struct node *node)
{
	MUST(!dpv_destroy_qp(strangers[node->index]));
	FOR_EACH_PARTY(party)
		FOR_EACH_NODE(far)
			MUST(party->node != node ||
			     !dpv_destroy_ah(handles[party->index][far->index]));
}

static bool start_srd(struct party *party)
{
	struct dpv_qp_attr attr = draw_attr();

	party_create_qp(party, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_SRD });
	attr.qkey = party->qkey;
	MUST(!dpv_connect_qp(party->qp, NULL, &attr,
			     DPV_QP_QKEY | DPV_QP_SQ_PSN | DPV_QP_TIMEOUT | DPV_QP_RETRY_CNT |
				     DPV_QP_RNR_RETRY));
	return true;
}

static void address_srd(const struct message *message, uint32_t number, struct dpv_send_wr *wr)
{
	wr->wr.ud.ah = handles[message->from->index][message->to->node->index];
	wr->wr.ud.remote_qpn = number;
	wr->wr.ud.remote_qkey = qkey_named(message);
}

/* A responder is in doubt about what is older than itself, or than 5 s. Ages are rounded up. */
static uint32_t excuses_srd(const struct message *message)
{
	const struct party *to = message->to;
	uint64_t age = sim_now - message->posted_at;

	if (to->down || message->posted_at < to->ready_at + age / 512 || age > 4900 * MSEC)
		return STATUS(REM_ABORT_ERR);
	return 0;
}

static void check_receive_srd(const struct message *message, const struct dpv_wc *wc,
			      const uint8_t *start)
{
	struct dpv_ah_attr back;
	struct dpv_grh grh;

	EXPECT_OF(message, wc->qp_num == message->to->number && wc->src_qp == message->source,
		  "its receive names a wrong QP");
	if (!opcode_in(message, SENDS))
		return;
	memcpy(&grh, start, sizeof(grh));
	MUST(!dpv_init_ah_from_wc(message->to->node->device, wc, &grh, &back));
	EXPECT_OF(message, same_gid(back.grh.dgid, gid_of(message->from->node)),
		  "its header names a wrong host");
}

static void see_srd(uint32_t host, const uint8_t *frame, uint32_t length, bool arrives)
{
	static const char *const verdicts[] = {
		"verdict: not seen",  "verdict: executed",  "verdict: no receive",
		"verdict: no QP",     "verdict: length",    "verdict: access",
		"verdict: operation", "verdict: forgotten",
	};
	const uint8_t *bth = packet_bth(frame), *at = bth + BTH_BYTES + SRDETH_BYTES + DETH_BYTES;

	(void)host;
	if (arrives || !packet_is_roce(frame))
		return;
	EXPECT(bth[0] >> 5 == 6, "opcode %#x is not SRD's", bth[0]);
	if (bth[0] != SRD_ACK) {
		if (bth[BTH_BYTES + 5])
			tally("resend");
		return;
	}
	for (; at < frame + length - ICRC_BYTES - (bth[1] >> 4 & 3); at++) {
		EXPECT(*at < sizeof(verdicts) / sizeof(verdicts[0]), "%u is no verdict", *at);
		tally(verdicts[*at]);
	}
}

uint64_t srd_run(uint64_t seed, enum trace_mode mode)
{
	static const struct service srd = {
		.options = " --service srd",
		.opcodes = PLAIN_OPCODES,
		.flaws = BIT(FLAWS) - 1 - BIT(FLAW_NONE) - BIT(FLAW_MISALIGNED) - BIT(FLAW_CONTEXT),
		.harms = PARTY_HARMS | BIT(HARM_DEATH) | BIT(HARM_PARTITION) | BIT(HARM_LULL),
		.datagrams = true,
		.cast = cast_srd,
		.route = route_srd,
		.open_node = open_srd,
		.close_node = close_srd,
		.start = start_srd,
		.address = address_srd,
		.excuses = excuses_srd,
		.check_receive = check_receive_srd,
		.see_frame = see_srd,
	};

	return service_run(&srd, seed, mode);
}
