/* SPDX-License-Identifier: BSD-3-Clause */
#include <criterion/criterion.h>

#include "census.h"
#include "goodput.h"

static void check_srd(double path_gbps)
{
	struct goodput found[HARMS];

	for (enum harm harm = HEALTHY; harm < HARMS; harm++) {
		found[harm] = measure_goodput(&(struct stream){ DPV_QPT_SRD, 1, path_gbps, harm });
		cr_expect_eq(found[harm].failed, 0);
		cr_expect_geq(found[harm].gbps, 0.8 * (harm ? found[HEALTHY].gbps : HOST_GBPS),
			      "harm %d leaves %.1f of %.1f Gb/s", harm, found[harm].gbps,
			      found[HEALTHY].gbps);
	}
}

Test(paths, srd_keeps_its_goodput_with_capacity_to_spare)
{
	check_srd(2.0 * HOST_GBPS / PATHS);
}

Test(paths, srd_keeps_its_goodput_with_none_to_spare)
{
	check_srd(1.0 * HOST_GBPS / PATHS);
}

/* Or the two above would prove nothing. */
Test(paths, the_harm_is_real)
{
	struct stream stream = { DPV_QPT_RC, 1, HOST_GBPS, DEAD };

	cr_expect_lt(measure_goodput(&stream).gbps, 0.01 * HOST_GBPS);
	stream.harm = CONGESTED;
	cr_expect_leq(measure_goodput(&stream).gbps, HOST_GBPS * CONGESTED_PERCENT / 100.0);
}

Test(all_to_all, each_service_holds_what_it_should)
{
	enum { HOSTS = 3, PER_HOST = 4, ALL = HOSTS * PER_HOST, PEERS = ALL - 1 };
	static const struct {
		enum dpv_qp_type type;
		uint64_t qps, contexts;
	} each[] = {
		{ DPV_QPT_RC, PEERS, 0 }, { DPV_QPT_XRC_SEND, 2 * HOSTS, ALL - HOSTS },
		{ DPV_QPT_RD, 1, PEERS }, { DPV_QPT_SRD, 1, 2 * PEERS },
		{ DPV_QPT_UD, 1, 0 },
	};

	for (size_t i = 0; i < sizeof(each) / sizeof(each[0]); i++) {
		struct census census = take_census(each[i].type, HOSTS, PER_HOST);

		cr_expect_eq(census.messages, ALL * PEERS, "type %d", each[i].type);
		cr_expect_eq(census.qps, ALL * each[i].qps, "type %d", each[i].type);
		cr_expect_eq(census.contexts, ALL * each[i].contexts, "type %d", each[i].type);
	}
}
