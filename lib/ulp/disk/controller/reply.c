/* SPDX-License-Identifier: BSD-3-Clause */
/* What a unit says of itself. Each builder gets zeroed data, and returns its length or 0. */
#include <inttypes.h>
#include <stdio.h>

#include "disk/controller/device.h"

enum { BLOCK = DPV_DISK_BLOCK_SIZE, PHYSICAL_EXPONENT = 3 };
enum { VPD_HEADER_LEN = 4, LUN_LEN = 8, SERIAL_LEN = 16 };

enum vpd_page {
	SUPPORTED_PAGES = 0x00,
	UNIT_SERIAL_NUMBER = 0x80,
	DEVICE_IDENTIFICATION = 0x83,
	BLOCK_LIMITS = 0xb0,
	LOGICAL_BLOCK_PROVISIONING = 0xb2,
};

static uint32_t standard_inquiry(const struct image *image, uint8_t *data)
{
	enum { LENGTH = 36, NO_UNIT = 0x7f, SPC_4 = 0x06, FORMAT = 0x02, CMDQUE = 0x02 };
	static const char vendor_product_revision[LENGTH - 8 + 1] = "DPVERBS DISK            0001";

	data[0] = image ? 0 : NO_UNIT;
	data[2] = SPC_4;
	data[3] = FORMAT;
	data[4] = LENGTH - 5;
	data[7] = CMDQUE;
	memcpy(data + 8, vendor_product_revision, LENGTH - 8);
	return LENGTH;
}

static uint32_t device_identification(const struct image *image, uint8_t *designator)
{
	enum { BINARY = 0x01, NAA = 0x03, NAA_LEN = 8, LOCALLY_ASSIGNED = 0x3 };

	designator[0] = BINARY;
	designator[1] = NAA;
	designator[3] = NAA_LEN;
	put_be(designator + 4, NAA_LEN, (uint64_t)LOCALLY_ASSIGNED << 60 | image->id >> 4);
	return 4 + NAA_LEN;
}

static uint32_t block_limits(uint8_t *data)
{
	put_be(data + 6, 2, 1 << PHYSICAL_EXPONENT);        /* Optimal transfer granularity */
	put_be(data + 8, 4, DPV_DISK_MAX_TRANSFER / BLOCK); /* Maximum transfer length */
	put_be(data + 20, 4, UINT32_MAX);                   /* Maximum unmap LBA count */
	put_be(data + 24, 4, MAX_UNMAP_DESCRIPTORS);
	put_be(data + 28, 4, 1 << PHYSICAL_EXPONENT); /* Optimal unmap granularity */
	return 64;
}

static uint32_t vpd_page(const struct image *image, enum vpd_page page, uint8_t *data)
{
	enum { LBPU = 0x80, THIN = 0x02 };
	static const uint8_t pages[] = { SUPPORTED_PAGES, UNIT_SERIAL_NUMBER, DEVICE_IDENTIFICATION,
					 BLOCK_LIMITS, LOGICAL_BLOCK_PROVISIONING };

	switch (page) {
	case SUPPORTED_PAGES:
		memcpy(data + VPD_HEADER_LEN, pages, sizeof(pages));
		return VPD_HEADER_LEN + sizeof(pages);
	case UNIT_SERIAL_NUMBER:
		snprintf((char *)data + VPD_HEADER_LEN, SERIAL_LEN + 1, "%016" PRIx64, image->id);
		return VPD_HEADER_LEN + SERIAL_LEN;
	case DEVICE_IDENTIFICATION:
		return VPD_HEADER_LEN + device_identification(image, data + VPD_HEADER_LEN);
	case BLOCK_LIMITS:
		return block_limits(data);
	case LOGICAL_BLOCK_PROVISIONING:
		data[5] = LBPU;
		data[6] = THIN;
		return 8;
	default:
		return 0;
	}
}

static uint32_t inquiry(const struct image *image, const uint8_t *cdb, uint8_t *data)
{
	enum { EVPD = 0x01, CMDDT = 0x02 };
	uint32_t length;

	if (cdb[1] & CMDDT)
		return 0;
	if (!(cdb[1] & EVPD))
		return cdb[2] ? 0 : standard_inquiry(image, data);
	length = image ? vpd_page(image, cdb[2], data) : 0;
	data[1] = cdb[2];
	put_be(data + 2, 2, length - VPD_HEADER_LEN);
	return length;
}

static uint32_t report_luns(uint32_t units, const uint8_t *cdb, uint8_t *data)
{
	enum { WELL_KNOWN_ONLY = 0x01, ALL = 0x02 };

	if (cdb[2] > ALL)
		return 0;
	if (cdb[2] == WELL_KNOWN_ONLY)
		units = 0;
	put_be(data, 4, (uint64_t)units * LUN_LEN);
	/* Peripheral device addressing, which reaches 256. */
	for (size_t lun = 0; lun < units; lun++)
		data[LUN_LEN * (lun + 1) + 1] = (uint8_t)lun;
	return LUN_LEN * (units + 1);
}

/* Sense travels with each status, so none is ever pending. */
static uint32_t request_sense(const struct image *image, const uint8_t *cdb, uint8_t *data)
{
	enum { DESC = 0x01 };

	sense_build(data, image ? NO_SENSE : LOGICAL_UNIT_NOT_SUPPORTED);
	return cdb[1] & DESC ? 0 : FIXED_SENSE_LEN;
}

static uint32_t read_capacity(const struct image *image, const uint8_t *cdb, uint8_t *data)
{
	enum { LBPME = 0x80 };
	uint64_t last = image->size / BLOCK - 1;

	if (cdb[0] == SCSI_READ_CAPACITY_10) {
		put_be(data, 4, min(last, UINT32_MAX));
		put_be(data + 4, 4, BLOCK);
		return 8;
	}
	put_be(data, 8, last);
	put_be(data + 8, 4, BLOCK);
	data[13] = PHYSICAL_EXPONENT;
	data[14] = LBPME;
	return (cdb[1] & SERVICE_ACTION_MASK) == READ_CAPACITY_16 ? CAPACITY_16_LEN : 0;
}

enum sense device_reply(const struct image *image, uint32_t units, const uint8_t *cdb,
			uint8_t *data, uint32_t *length)
{
	memset(data, 0, MAX_REPLY);
	if (cdb[0] == SCSI_INQUIRY)
		*length = inquiry(image, cdb, data);
	else if (cdb[0] == SCSI_REPORT_LUNS)
		*length = report_luns(units, cdb, data);
	else if (cdb[0] == SCSI_REQUEST_SENSE)
		*length = request_sense(image, cdb, data);
	else
		*length = read_capacity(image, cdb, data);
	return *length ? NO_SENSE : INVALID_FIELD_IN_CDB;
}
