/* SPDX-License-Identifier: BSD-3-Clause */
/* Processes that are one device. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "holdings.h"
#include "host/realm.h"
#include "member.h"
#include "wire/slot.h"

enum { NO_TIMER = 0, SHORT_TIMER = 12, HALF = MEMBER_BYTES / 2 };

static struct setup setup = { .bytes = MEMBER_BYTES };
static struct dpv_device *device;
static struct end ours;

static void open_ours(void)
{
	device = open_device(&setup);
	end_open(&ours, device, &setup);
}

static void close_ours(void)
{
	end_close(&ours);
	assert_ok(dpv_close_device(device));
}

static int count_rings(void)
{
	return count_lines("/proc/self/maps", "dpverbs-ring");
}

static int count_names(void)
{
	char prefix[64];

	snprintf(prefix, sizeof(prefix), "/%s/", strchr(own_host_link(), '=') + 1);
	return count_lines("/proc/net/unix", prefix);
}

/* With no timer, a frame or a wake-up that was lost would hang the test. */
Test(host, every_mode_is_woken_by_its_sender, .init = open_ours, .fini = close_ours)
{
	static const struct dpv_device_config configs[] = {
		{ .progress = DPV_PROGRESS_AUTO },
		{ .progress = DPV_PROGRESS_CALLER },
		{ .progress = DPV_PROGRESS_DEDICATED },
		{ .progress = DPV_PROGRESS_AUTO, .workers = 3 },
	};

	for (size_t i = 0; i < COUNT(configs); i++) {
		struct member member = member_start(&ours, NO_TIMER,
						    (struct member_setup){ .device = configs[i] });
		uint64_t before;

		/* The last member's answers to probes have no QP to come to. */
		member_check(&ours, &member, 1);
		before = drops(device);
		/* The pauses straddle the moment at which it goes to sleep. */
		for (uint32_t round = 0; round < 300; round++) {
			usleep(round % 30 * 5);
			member_check(&ours, &member, 250 + round);
		}
		member_check(&ours, &member, 70001);
		cr_assert_eq(drops(device), before);
		member_kill(&member);
	}
}

static long times_scheduled(pid_t pid)
{
	char path[300];
	struct dirent *task;
	long total = 0;
	DIR *tasks;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	for (tasks = opendir(path); (task = readdir(tasks));) {
		char line[128];
		FILE *file;

		snprintf(path, sizeof(path), "/proc/%d/task/%s/status", pid, task->d_name);
		file = *task->d_name == '.' ? NULL : fopen(path, "r");
		while (file && fgets(line, sizeof(line), file))
			if (strstr(line, "ctxt_switches"))
				total += strtol(strchr(line, ':') + 1, NULL, 10);
		if (file)
			fclose(file);
	}
	closedir(tasks);
	return total;
}

Test(host, an_idle_member_does_not_wake_at_all, .init = open_ours, .fini = close_ours)
{
	struct member member = member_start(&ours, NO_TIMER, (struct member_setup){ 0 });
	double deadline = seconds() + PATIENCE_SECONDS;
	long before;

	member_check(&ours, &member, 5000);
	do {
		cr_assert_lt(seconds(), deadline);
		before = times_scheduled(member.pid);
		usleep(300000);
	} while (times_scheduled(member.pid) != before);
	cr_assert_gt(before, 0);
	member_check(&ours, &member, 5000);
	member_kill(&member);
}

Test(host, frames_between_processes_carry_an_icrc, .init = open_ours, .fini = close_ours)
{
	struct member member = member_start(
		&ours, SHORT_TIMER, (struct member_setup){ .device.faults = "corrupt=0.02" });

	while (counter(device, "rx_bad_icrc") < 20)
		member_check(&ours, &member, 100000);
	member_kill(&member);
}

Test(host, a_member_may_be_killed_at_any_moment)
{
	int descriptors = open_descriptors();
	struct member steady;
	struct end other;

	open_ours();
	end_open(&other, device, &setup);
	steady = member_start(&other, 18, (struct member_setup){ 0 });
	/* More than the slots, and each on the port of the last. */
	for (int round = 0; round < SLOTS + 16; round++) {
		struct member victim = member_start(
			&ours, 8, (struct member_setup){ .port = MEMBER_PORT, .writes = true });

		memset(ours.bytes, 0, MEMBER_BYTES / 4);
		for (int steps = round * round; steps--;)
			dpv_progress(device);
		member_kill(&victim);
		member_check(&other, &steady, 9000);
		post_to_member(&ours, &victim, DPV_WR_RDMA_WRITE, 1);
		expect_status(&ours, DPV_WC_RETRY_EXC_ERR);
	}
	cr_assert_gt(counter(device, "tx_no_process"), 0);
	cr_assert_eq(counter(device, "rx_bad_icrc") + counter(device, "rx_malformed"), 0);
	cr_assert_eq(count_rings(), 2);
	member_kill(&steady);
	cr_assert_gt(count_names(), 0);
	end_close(&other);
	close_ours();
	cr_assert(!count_names() && !count_rings());
	cr_assert_eq(open_descriptors(), descriptors);
}

/* RC's window is smaller than a ring, but UC has none. The member drops these as another service's.
 */
static void overfill_ring(const struct member *member)
{
	const struct setup unreliable = { .qp.qp_type = DPV_QPT_UC, .bytes = MEMBER_BYTES };
	struct end end;

	end_open(&end, device, &unreliable);
	assert_ok(dpv_connect_qp(end.qp, &member->offer.endpoint, NULL, 0));
	post_to_member(&end, member, DPV_WR_RDMA_WRITE, MEMBER_BYTES);
	expect_status(&end, DPV_WC_SUCCESS);
	end_close(&end);
}

Test(host, a_stopped_member_holds_up_nobody, .init = open_ours, .fini = close_ours)
{
	struct member running = member_start(&ours, 18, (struct member_setup){ 0 });
	double deadline = seconds() + PATIENCE_SECONDS;
	struct end others[2];
	struct member stopped[2];

	for (int i = 0; i < 2; i++) {
		end_open(&others[i], device, &setup);
		stopped[i] = member_start(&others[i], 15, (struct member_setup){ 0 });
		kill(stopped[i].pid, SIGSTOP);
		for (int posts = 0; posts < 3; posts++)
			post_to_member(&others[i], &stopped[i], DPV_WR_RDMA_WRITE, HALF);
	}
	for (int i = 0; i < 2; i++)
		overfill_ring(&stopped[i]);
	while (!counter(device, "tx_link_stalled")) {
		cr_assert_lt(seconds(), deadline);
		member_check(&ours, &running, 20000);
	}
	member_check(&ours, &running, HALF);
	for (int i = 0; i < 2; i++)
		kill(stopped[i].pid, SIGCONT);
	for (int i = 0; i < 2; i++) {
		for (int posts = 0; posts < 3; posts++)
			expect_status(&others[i], DPV_WC_SUCCESS);
		member_kill(&stopped[i]);
		end_close(&others[i]);
	}
	member_kill(&running);
}

Test(host, sixty_four_devices_fit_and_only_pairs_that_talk_have_rings)
{
	const struct setup small = { .device.progress = DPV_PROGRESS_AUTO, .bytes = 4096 };
	static struct end ends[SLOTS];
	uint64_t slots = 0;

	for (int i = 0; i < SLOTS; i++) {
		end_open(&ends[i], open_device(&small), &small);
		slots |= UINT64_C(1) << (dpv_qp_num(ends[i].qp) >> QP_SLOT_SHIFT);
	}
	cr_assert_eq(slots, UINT64_MAX);
	assert_refused(dpv_open_device(&(struct dpv_device_config){ .port = own_host_link() }),
		       EBUSY, "64 devices");
	cr_assert_eq(count_rings(), 0);
	for (int i = 0; i < SLOTS; i += 2) {
		ends_connect(&ends[i], &ends[i + 1], &small);
		ends[i].bytes[0] = i + 1;
		assert_ok(post(&ends[i], &ends[i + 1], DPV_WR_RDMA_WRITE, 0, 1));
		expect_status(&ends[i], DPV_WC_SUCCESS);
		cr_assert_eq(ends[i + 1].bytes[0], i + 1);
	}
	/* One each way, mapped at both ends. */
	cr_assert_eq(count_rings(), 2 * SLOTS);
	for (int i = 0; i < SLOTS; i++) {
		end_close(&ends[i]);
		assert_ok(dpv_close_device(ends[i].device));
	}
}

Test(host, a_forked_child_keeps_nothing_of_its_parents)
{
	struct member member;
	struct realm realm;
	struct name name;

	open_ours();
	assert_ok(realm_parse(&realm, own_host_link(), false));
	name = name_in(&realm, "%u", dpv_qp_num(ours.qp) >> QP_SLOT_SHIFT);
	cr_assert_eq(socket_bound(SOCK_SEQPACKET, &name), -EADDRINUSE);
	member = member_start(&ours, NO_TIMER, (struct member_setup){ 0 });
	cr_assert_neq(member.offer.endpoint.qp_num >> QP_SLOT_SHIFT,
		      dpv_qp_num(ours.qp) >> QP_SLOT_SHIFT);
	close_ours();
	cr_assert_geq(socket_bound(SOCK_SEQPACKET, &name), 0);
	member_kill(&member);
}

Test(host, spaces_around_a_key_or_value_are_ignored)
{
	struct realm plain, spaced;
	char port[64];

	snprintf(port, sizeof(port), "host, name = x , user = %u ", geteuid());
	assert_ok(realm_parse(&plain, "host,name=x", true));
	assert_ok(realm_parse(&spaced, port, true));
	cr_assert_eq(spaced.id, plain.id);
	assert_fails(realm_parse(&spaced, "host,name=x y", true), EINVAL, "'x y'");
}

Test(host, a_group_has_members_in_every_process)
{
	const struct setup ud = { .device.progress = DPV_PROGRESS_AUTO, .qp.qp_type = DPV_QPT_UD };
	struct end ends[4], *from = ends;
	union dpv_gid group;
	struct work work;

	assert_ok(dpv_parse_gid("239.1.2.3", &group));
	for (struct end *end = ends; end < ends + COUNT(ends); end++) {
		end_open(end, open_device(&ud), &ud);
		assert_ok(dpv_connect_qp(end->qp, NULL, &(struct dpv_qp_attr){ .qkey = QKEY },
					 DPV_QP_QKEY));
		for (int i = 0; i < 8; i++)
			assert_ok(post_receive(end, 0, GRH + 1000));
	}
	assert_ok(dpv_destroy_ah(from->ah));
	from->ah = handle_for(from->pd, "239.1.2.3");
	fill_pattern(from->bytes + 5000, 1000, 3);
	/* Each joins just before a datagram, and gets exactly those from then on. */
	for (uint32_t joined = 1; joined < COUNT(ends); joined++) {
		assert_ok(dpv_attach_mcast(ends[joined - 1].qp, &group));
		prepare(&work, from, from, DPV_WR_SEND, 5000, 300 * joined);
		work.wr.send_flags = 0;
		work.wr.wr.ud.remote_qpn = DPV_MULTICAST_QPN;
		assert_ok(submit(from, &work));
		for (struct end *end = ends; end < ends + joined; end++) {
			cr_assert_eq(next_wc(end).byte_len, GRH + 300 * joined);
			cr_assert_arr_eq(end->bytes + GRH, from->bytes + 5000, 300 * joined);
		}
	}
	cr_assert_eq(counter(ends[3].device, "rx_frames"), 0);
	for (struct end *end = ends; end < ends + COUNT(ends); end++) {
		cr_assert_eq(dpv_detach_mcast(end->qp, &group), end == &ends[3] ? -EINVAL : 0);
		end_close(end);
		assert_ok(dpv_close_device(end->device));
	}
}
