/* SPDX-License-Identifier: BSD-3-Clause */
/* SRD's responder: each request is judged once, and the verdict is kept for its repeats. */
#include <stdlib.h>

#include <rte_common.h>

#include "transport/srd/srd.h"

enum { MAX_DOUBTS = 64, ALL_IN_DOUBT = SRD_SPAN };

static void respond(const struct header_template *headers, struct packet *packet,
		    const struct span *spans, unsigned int span_count, struct frame_supply *supply)
{
	for (unsigned int i = 0; i < span_count; i++)
		packet->length += spans[i].len;
	packet_build(supply_take(supply), headers, packet, spans, span_count);
}

/* A response to one request alone. header must outlive it. */
static struct packet response_to(const struct packet *request, enum operation operation,
				 struct srdeth *header)
{
	const struct srdeth *theirs = request->vendor;

	*header = (struct srdeth){ .session = theirs->session, .attempt = theirs->attempt };
	return (struct packet){
		.opcode = SERVICE_SRD + operation,
		.psn = request->psn,
		.source_qp = request->dest_qp,
		.dest_qp = request->source_qp,
		.pkey = request->pkey | PKEY_FULL_MEMBER,
		.source_port = request->source_port,
		.vendor = header,
	};
}

static void refuse(const struct packet *request, uint8_t verdict, struct frame_supply *supply)
{
	struct header_template headers;
	struct srdeth header;
	struct packet packet = response_to(request, ACKNOWLEDGE, &header);

	if (!supply_left(supply))
		return;
	template_init_reply(&headers, request);
	respond(&headers, &packet, &(struct span){ &verdict, 1 }, 1, supply);
}

void srd_turn_away(const struct packet *packet, struct frame_supply *supply)
{
	if (!(packet->properties & IS_RESPONSE) && packet_has_one_sender(packet))
		refuse(packet, VERDICT_NO_QP, supply);
}

void session_forget(struct srd *srd, struct session *session)
{
	if (session->owes_ack)
		STAILQ_REMOVE(&srd->owing, session, session, owing);
	TAILQ_REMOVE(&srd->sessions_by_age, session, by_age);
	map_remove(srd->sessions, &session->key);
	srd->last_session = NULL;
	free(session);
}

static struct session *open_session(struct srd *srd, const struct peer_key *key,
				    const struct packet *packet, uint32_t base)
{
	struct session *session = calloc(1, sizeof(*session));

	if (!session || map_add(srd->sessions, key, session)) {
		free(session);
		return NULL;
	}
	session->key = *key;
	session->base = base;
	session->horizon = srd->horizon;
	session->in_doubt = ALL_IN_DOUBT;
	template_init_reply(&session->headers, packet);
	TAILQ_INSERT_TAIL(&srd->sessions_by_age, session, by_age);
	return session;
}

static void move_base(struct session *session, uint32_t base)
{
	uint32_t step = (base - session->base) & MASK_24;

	if (step >= PSN_HALF)
		return;
	for (uint32_t i = 0; i < step && i < session->span; i++)
		session->verdicts[(session->base + i) % SRD_SPAN] = VERDICT_NONE;
	session->span -= RTE_MIN(step, session->span);
	if (unlikely(session->in_doubt) && session->in_doubt != ALL_IN_DOUBT)
		session->in_doubt -= RTE_MIN(step, session->in_doubt);
	session->base = base;
}

static uint32_t index_of(const struct session *session, const struct packet *packet)
{
	return (packet->psn - session->base) & MASK_24;
}

static struct session *session_of(struct srd *srd, const struct packet *packet, uint64_t now)
{
	const struct srdeth *header = packet->vendor;
	const struct peer_key key = { packet->source_ip, packet->source_qp, header->session };
	uint32_t base = packet->psn - header->offset;
	struct session *session = srd->last_session;

	if (!session || !peer_keys_equal(&session->key, &key))
		session = map_find(srd->sessions, &key);
	if (!session)
		session = open_session(srd, &key, packet, base);
	if (!session)
		return NULL;
	if (TAILQ_NEXT(session, by_age)) {
		TAILQ_REMOVE(&srd->sessions_by_age, session, by_age);
		TAILQ_INSERT_TAIL(&srd->sessions_by_age, session, by_age);
	}
	session->heard_at = now;
	template_set_mac(&session->headers, mac_pack(packet->ether_header + MAC_LEN));
	move_base(session, base);
	return srd->last_session = session;
}

static void count_refusal(struct qp *qp, enum verdict verdict)
{
	if (verdict == VERDICT_NO_RECEIVE)
		qp_count(qp, COUNT_tx_rnr_naks);
	else if (verdict == VERDICT_INVALID || verdict == VERDICT_NO_ACCESS)
		qp_count(qp, COUNT_rx_refused);
	else
		qp_count(qp, COUNT_rx_stale);
}

static void refuse_read(struct qp *qp, const struct packet *request, enum verdict verdict,
			struct frame_supply *supply)
{
	count_refusal(qp, verdict);
	refuse(request, verdict, supply);
}

static void answer_read(struct qp *qp, const struct session *session, const struct packet *request,
			struct frame_supply *supply)
{
	struct span data = { .len = request->dma_length };
	struct srdeth header;
	struct packet packet = response_to(request, READ_RESPONSE_ONLY, &header);

	packet.pkey = qp->pkey;
	qp->site->answers_at_once = true;
	if (unlikely(request->length || data.len > qp->conn.path.mtu))
		refuse_read(qp, request, VERDICT_INVALID, supply);
	else if (unlikely(rkey_resolve(qp, request->rkey, DPV_ACCESS_REMOTE_READ, request->va,
				       data.len, &data.data)))
		refuse_read(qp, request, VERDICT_NO_ACCESS, supply);
	else if (unlikely(!supply_left(supply)))
		qp_count(qp, COUNT_rx_no_room);
	else
		respond(&session->headers, &packet, &data, data.len != 0, supply);
}

static enum verdict execute_send(struct qp *qp, const struct packet *packet)
{
	const struct recv_wqe *wqe = rq_peek(qp);
	uint32_t length = GRH_LEN + packet->length;

	if (unlikely(!wqe))
		return VERDICT_NO_RECEIVE;
	if (unlikely(length > wqe->length))
		return VERDICT_INVALID;
	datagram_finish(qp, packet, length, datagram_deliver(qp, wqe, packet));
	return VERDICT_EXECUTED;
}

static enum verdict execute_write(struct qp *qp, const struct packet *packet)
{
	bool has_imm = packet->properties & HAS_IMMDT;
	const struct recv_wqe *wqe = has_imm ? rq_peek(qp) : NULL;
	uint8_t *target = NULL;

	if (unlikely(has_imm && !wqe))
		return VERDICT_NO_RECEIVE;
	if (unlikely(rkey_resolve(qp, packet->rkey, DPV_ACCESS_REMOTE_WRITE, packet->va,
				  packet->dma_length, &target)))
		return VERDICT_NO_ACCESS;
	if (unlikely(packet->length > packet->dma_length || packet->dma_length > MAX_MESSAGE ||
		     (has_imm && packet->length && packet->length != packet->dma_length)))
		return VERDICT_INVALID;
	if (likely(packet->length))
		place(target, packet->payload, packet->length, packet->length == packet->dma_length,
		      packet->ahead);
	if (has_imm)
		rq_complete(qp, wqe, packet, packet->dma_length);
	return VERDICT_EXECUTED;
}

/* Whether a packet that came at this time was first sent before the session's horizon. */
static bool is_too_old(const struct session *session, const struct packet *packet, uint64_t came_at)
{
	uint16_t code = be16toh(((const struct srdeth *)packet->vendor)->age);
	uint64_t age = (uint64_t)(code & ((1 << AGE_MANTISSA_BITS) - 1))
		       << (code >> AGE_MANTISSA_BITS);

	return code == AGE_UNKNOWN || came_at < session->horizon + age;
}

static enum verdict judge(struct qp *qp, const struct session *session, const struct packet *packet,
			  uint64_t now)
{
	const struct srdeth *header = packet->vendor;

	/* If it depends on how long the packet waited in our port, a fresh copy will tell. */
	if (unlikely(header->age) && index_of(session, packet) < session->in_doubt &&
	    is_too_old(session, packet, qp->site->arrived_after))
		return is_too_old(session, packet, now) || header->attempt >= MAX_DOUBTS
			       ? VERDICT_FORGOTTEN
			       : VERDICT_NONE;
	if (unlikely(packet->length > qp->conn.path.mtu))
		return VERDICT_INVALID;
	return packet->properties & IS_SEND ? execute_send(qp, packet) : execute_write(qp, packet);
}

static void take_message(struct qp *qp, struct session *session, const struct packet *packet,
			 struct frame_supply *supply, uint64_t now)
{
	enum verdict verdict = session->verdicts[packet->psn % SRD_SPAN];

	if (unlikely(verdict)) {
		qp_count(qp, COUNT_rx_duplicates);
	} else {
		verdict = judge(qp, session, packet, now);
		qp->srd->is_refusing = verdict == VERDICT_NO_RECEIVE;
		if (unlikely(verdict != VERDICT_EXECUTED))
			count_refusal(qp, verdict);
	}
	/* A QP that has failed has no sessions left, and a CQ's overflow will make it fail. */
	if (unlikely(qp_has_failed(qp) || cq_overflowed(qp->rq.cq))) {
		refuse(packet, VERDICT_BROKEN, supply);
		return;
	}
	session->verdicts[packet->psn % SRD_SPAN] = verdict;
	if (!session->owes_ack)
		STAILQ_INSERT_TAIL(&qp->srd->owing, session, owing);
	session->owes_ack = true;
}

void session_take_request(struct qp *qp, const struct packet *packet, struct frame_supply *supply,
			  uint64_t now)
{
	const struct srdeth *header = packet->vendor;
	struct session *session;
	uint32_t index;

	if (unlikely(packet->qkey != qp->qkey || !packet_has_one_sender(packet))) {
		qp_count(qp, packet->qkey != qp->qkey ? COUNT_rx_bad_qkey : COUNT_rx_malformed);
		srd_turn_away(packet, supply);
		return;
	}
	session = session_of(qp->srd, packet, now);
	index = session ? index_of(session, packet) : SRD_SPAN;
	if (unlikely(index >= SRD_SPAN)) {
		qp_count(qp, session ? COUNT_rx_stale : COUNT_rx_no_room);
		return;
	}
	/* Originals leave in PSN order. A resend proves less: it may have waited in its sender. */
	if (unlikely(index < session->in_doubt) && !header->age &&
	    qp->site->arrived_after >= session->horizon)
		session->in_doubt = index;
	session->span = RTE_MAX(session->span, index + 1);
	session->psn = packet->psn;
	session->port = packet->source_port;
	session->attempt = header->attempt;
	if (packet->properties & IS_READ)
		answer_read(qp, session, packet, supply);
	else
		take_message(qp, session, packet, supply, now);
}

static void acknowledge(struct qp *qp, struct session *session, struct frame_supply *supply)
{
	const struct srdeth header = { .session = session->key.variant,
				       .offset = session->psn - session->base,
				       .attempt = session->attempt };
	struct packet packet = {
		.opcode = SERVICE_SRD + ACKNOWLEDGE,
		.psn = session->psn,
		.source_qp = qp->num,
		.dest_qp = session->key.qp_num,
		.pkey = qp->pkey,
		.source_port = session->port,
		.vendor = &header,
	};
	uint32_t start = session->base % SRD_SPAN;
	uint32_t to_end = RTE_MIN(session->span, SRD_SPAN - start);
	const struct span spans[] = { { session->verdicts + start, to_end },
				      { session->verdicts, session->span - to_end } };

	respond(&session->headers, &packet, spans, spans[1].len ? 2 : 1, supply);
	qp_count(qp, COUNT_tx_acks);
}

void srd_acknowledge(struct qp *qp, struct frame_supply *supply)
{
	struct session *session;

	while ((session = STAILQ_FIRST(&qp->srd->owing)) && supply_left(supply)) {
		STAILQ_REMOVE_HEAD(&qp->srd->owing, owing);
		session->owes_ack = false;
		acknowledge(qp, session, supply);
	}
}
