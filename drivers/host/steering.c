/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/steering.h"

#include "wire/mad.h"
#include "wire/packet.h"
#include "wire/raw.h"

static unsigned int find_listener(struct steering *steering, const struct exchange *exchange,
				  uint64_t service_id)
{
	struct name name = port_name(&exchange->realm, (uint32_t)service_id);

	if (!name_is_held(exchange->probe, &name))
		return NO_SLOT;
	for (unsigned int i = 0; i < SLOTS; i++) {
		unsigned int slot = (steering->last_listener + i) % SLOTS;

		name = listener_name(&exchange->realm, (uint32_t)service_id, slot);
		if (name_is_held(exchange->probe, &name))
			return steering->last_listener = slot;
	}
	return NO_SLOT;
}

static unsigned int steer_mad(struct steering *steering, const struct exchange *exchange,
			      const struct frame *frame, const struct bth *bth)
{
	const uint8_t *mad = (const uint8_t *)(bth + 1) + sizeof(struct deth);
	struct cm_message message;

	if (mad + MAD_LEN > frame->data + frame->len || !cm_message_parse(mad, &message))
		return NO_SLOT;
	if (cm_is_request(message.attribute))
		return find_listener(steering, exchange, message.service_id);
	if (message.attribute == CM_REJ && !message.remote_id)
		return ANY_SLOT;
	return message.remote_id >> COMM_ID_SLOT_SHIFT;
}

unsigned int steer(struct steering *steering, const struct exchange *exchange,
		   const struct frame *frame)
{
	uint32_t qp_num = frame_dest_qp(frame);

	if (qp_num == GSI_QP)
		return steer_mad(steering, exchange, frame, frame_bth(frame));
	return qp_num ? qp_num >> QP_SLOT_SHIFT : NO_SLOT;
}

unsigned int steer_raw(struct steering *steering, const struct exchange *exchange,
		       const struct frame *frame)
{
	uint32_t protocols[2];
	unsigned int count = frame_protocols(frame, protocols), slot = NO_SLOT;
	uint64_t now = clock_now();

	for (unsigned int i = 0; i < count && slot == NO_SLOT; i++) {
		struct raw_holder *holder =
			&steering->raw_holders[protocols[i] % RTE_DIM(steering->raw_holders)];

		if (holder->protocol != protocols[i] || now - holder->found_at >= CACHED_FOR)
			*holder = (struct raw_holder){ protocols[i],
						       find_listener(steering, exchange,
								     RAW_SERVICE_ID + protocols[i]),
						       now };
		slot = holder->slot;
	}
	return slot;
}

uint64_t steer_group(struct steering *steering, const struct exchange *exchange)
{
	uint64_t now = clock_now();

	if (now - steering->groups_found_at < CACHED_FOR)
		return steering->with_groups;
	steering->groups_found_at = now;
	steering->with_groups = 0;
	for (unsigned int slot = 0; slot < SLOTS; slot++) {
		const struct name name = groups_name(&exchange->realm, slot);

		if (slot != exchange->hello.slot && name_is_held(exchange->probe, &name))
			steering->with_groups |= UINT64_C(1) << slot;
	}
	return steering->with_groups;
}

uint64_t steer_to_known(const struct exchange *exchange)
{
	uint64_t slots = 0;

	for (unsigned int slot = 0; slot < SLOTS; slot++)
		slots |= (uint64_t)(exchange->out[slot].ring != NULL) << slot;
	return slots;
}

bool put_to_each(struct exchange *exchange, uint64_t slots, const struct frame *frame)
{
	for (uint64_t left = slots; left; left &= left - 1)
		if (exchange_must_wait(exchange, __builtin_ctzll(left)))
			return false;
	for (uint64_t left = slots; left; left &= left - 1)
		exchange_put(exchange, __builtin_ctzll(left), frame);
	return true;
}
