/* SPDX-License-Identifier: BSD-3-Clause */
/* A controller and a host, each on its own device of one host link. */
#ifndef TEST_DISK_RIG_H
#define TEST_DISK_RIG_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include <criterion/criterion.h>

#include <dpverbs/disk.h>

enum { KIB = 1024, MIB = 1024 * KIB, BLOCK = DPV_DISK_BLOCK_SIZE };
enum { UNITS = 2, UNIT_SIZE = 4 * MIB };

#define assert_ok(call) cr_assert_eq(call, 0, "%s: %s", #call, dpv_last_error())

/* A call fails with an errno, and a sentence that holds the words. */
#define assert_fails(call, code, words)   check_failure(call, code, words, #call)
#define assert_refused(call, code, words) check_failure((call) ? 0 : -errno, code, words, #call)
void check_failure(int result, int code, const char *words, const char *call);

/* Only a hang takes a minute. */
#define await(condition)                           \
	for (int tries_ = 0; !(condition); nap(1)) \
		if (++tries_ > 60000)              \
	cr_assert_fail("%s never held", #condition)
void nap(unsigned int milliseconds);

/* Long enough for what must not happen to have happened, on all but a stalled machine. */
enum { A_WHILE_MS = 150 };

extern struct rig {
	struct dpv_device *controller_device, *host_device;
	char paths[UNITS][64];
	const char *files[UNITS];
	int fds[UNITS];
	struct dpv_disk_controller_attr attr;
	struct dpv_disk_controller *server;
	struct dpv_disk *disk;
} rig;

/* The devices, and files of zeros. They are in memory unless a folder is named. */
void rig_open(struct dpv_device_config config, const char *folder);
void rig_open_plain(void);
void rig_serve(void);
void rig_stop_serving(void);
void rig_attach(struct dpv_disk_attr attr);

/* All of the above, with defaults. */
void rig_start(void);
void rig_close(void);

struct dpv_disk_info host_info(void);
struct dpv_disk_controller_info server_info(void);

/* dpv_disk_execute() with one buffer, on unit 0. */
int transfer(enum dpv_disk_op op, uint64_t offset, void *data, size_t length);
int flush(void);

/* A request that runs while the test goes on. Its block is all one value. */
struct job {
	uint8_t block[BLOCK];
	struct dpv_disk_result result;
	atomic_bool has_ended;
};

void job_start(struct job *job, struct dpv_disk_request request, uint8_t value);
int job_await(struct job *job);

bool is_all(const uint8_t *bytes, size_t length, uint8_t value);
bool file_has(uint32_t lun, uint64_t offset, size_t length, uint8_t value);

#endif
