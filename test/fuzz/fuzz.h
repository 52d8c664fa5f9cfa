/* SPDX-License-Identifier: BSD-3-Clause */
/* What every target is made of. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_common.h>

#include <dpverbs/verbs.h>

/* Report a finding, which ends the process. */
_Noreturn void finding(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define EXPECT(ok, ...) ((ok) ? (void)0 : finding(__VA_ARGS__))
/* For a call that has no cause to fail. */
#define MUST(ok) EXPECT(ok, "%s:%d: %s: %s", __FILE__, __LINE__, #ok, dpv_last_error())

/* Each plays the script from a fresh start, and frees all that it made. */
void fuzz_parser(void);
void fuzz_rc(void);
void fuzz_uc(void);
void fuzz_ud(void);
void fuzz_rd(void);
void fuzz_xrc(void);
void fuzz_srd(void);
void fuzz_raw(void);
void fuzz_cm(void);
void fuzz_ip(void);
void fuzz_host(void);
void fuzz_net(void);
void fuzz_disk(void);
void fuzz_options(void);

#endif
