/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints the figures that come from simulation. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#include <rte_common.h>

#include "census.h"
#include "goodput.h"

enum { HOSTS = 64, PER_HOST = 8, PROCESSES = HOSTS * PER_HOST };

static const struct {
	const char *name;
	enum dpv_qp_type type;
} services[] = {
	{ "RC", DPV_QPT_RC },   { "XRC", DPV_QPT_XRC_SEND }, { "RD", DPV_QPT_RD },
	{ "SRD", DPV_QPT_SRD }, { "UD", DPV_QPT_UD },
};

static void print_state(void)
{
	printf("All-to-all among %d hosts of %d processes (simulated)\n\n", HOSTS, PER_HOST);
	printf("%-7s %-43s   %s\n", "", "Each process", "All processes");
	printf("%-7s %6s %5s %8s %9s %11s   %7s %9s %8s %9s\n", "Service", "QPs", "SRQs", "Handles",
	       "Contexts", "Bytes", "QPs", "Contexts", "MiB", "Messages");
	for (size_t i = 0; i < RTE_DIM(services); i++) {
		struct census all = take_census(services[i].type, HOSTS, PER_HOST);

		printf("%-7s %6g %5g %8g %9g %11" PRIu64 "   %7" PRIu64 " %9" PRIu64
		       " %8.1f %9" PRIu64 "\n",
		       services[i].name, (double)all.qps / PROCESSES, (double)all.srqs / PROCESSES,
		       (double)all.handles / PROCESSES, (double)all.contexts / PROCESSES,
		       all.bytes / PROCESSES, all.qps, all.contexts, (double)all.bytes / (1 << 20),
		       all.messages);
	}
	printf("\nAll %d processes are built, each with a real device, and each sends a checked\n"
	       "%d-byte message to every other. Contexts are RD's EE contexts, XRC's stand-ins "
	       "for\n"
	       "the targets of other processes, and SRD's hidden state for each peer in each\n"
	       "direction. XRC's QPs are half initiators and half targets. Every queue holds %d\n"
	       "requests, and an RC QP has its own receives. Bytes are the growth of the heap\n"
	       "(mallinfo2). They leave out message buffers and what every service needs alike: "
	       "the\n"
	       "device with its fixed tables and neighbours, a PD, a CQ and a region.\n",
	       PROCESSES, MESSAGE_BYTES, QUEUE_DEPTH);
}

static void print_stream(const char *name, struct stream stream)
{
	struct goodput found[HARMS];
	unsigned int failed = 0;

	for (stream.harm = HEALTHY; stream.harm < HARMS; stream.harm++) {
		found[stream.harm] = measure_goodput(&stream);
		failed += found[stream.harm].failed;
	}
	printf("%d x %-6g %-26s %7.1f", PATHS, stream.path_gbps, name, found[HEALTHY].gbps);
	for (int harm = DEAD; harm < HARMS; harm++)
		printf(" %8.1f %5.2f", found[harm].gbps, found[harm].gbps / found[HEALTHY].gbps);
	printf(" %7u\n", failed);
}

static void print_goodput(void)
{
	static const double rates[] = { HOST_GBPS, 2.0 * HOST_GBPS / PATHS,
					1.0 * HOST_GBPS / PATHS };

	printf("Goodput in Gb/s over %d paths, and the share kept under harm (simulated)\n\n",
	       PATHS);
	printf("%-10s %-26s %7s %14s %14s %7s\n", "Paths", "Sender", "Healthy", "One dead",
	       "One congested", "Failed");
	for (size_t i = 0; i < RTE_DIM(rates); i++) {
		print_stream("SRD, 1 QP", (struct stream){ DPV_QPT_SRD, 1, rates[i], HEALTHY });
		print_stream("RC, 1 QP on that path",
			     (struct stream){ DPV_QPT_RC, 1, rates[i], HEALTHY });
		print_stream("RC, 8 QPs, 1 on each path",
			     (struct stream){ DPV_QPT_RC, PATHS, rates[i], HEALTHY });
	}
	printf("\nTwo real devices on %d Gb/s links, in virtual time. A hash of the addresses and "
	       "UDP\n"
	       "ports picks the path in each direction. Paths take %g to %g us and queue %d KiB,\n"
	       "with no pause frames. A congested one keeps %d%% of its rate. Each QP keeps %d\n"
	       "WRITEs of %d KiB posted, at MTU 4096, and every byte is checked. The harm comes\n"
	       "after %d ms, and the next %d ms are measured. Failed counts WRITEs in all three\n"
	       "runs. RC's timeout is 1 ms. It has no congestion control, so it overruns even a\n"
	       "healthy path that is slower than what it sends, and a share of that collapse "
	       "means\n"
	       "little. Its QP on a dead path delivers nothing, and gives up after the run has\n"
	       "ended.\n",
	       HOST_GBPS, FIRST_DELAY_NS / 1e3,
	       (FIRST_DELAY_NS + (PATHS - 1) * DELAY_STEP_NS) / 1e3, QUEUE_BYTES / 1024,
	       CONGESTED_PERCENT, WRITES_PER_QP, WRITE_BYTES / 1024, WARM_UP_MS, MEASURED_MS);
}

int main(void)
{
	/* Left to itself it rises, and calloc() then touches all of each device's sparse tables. */
	mallopt(M_MMAP_THRESHOLD, 128 * 1024);
	print_state();
	putchar('\n');
	print_goodput();
	return 0;
}
