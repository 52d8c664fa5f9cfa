/* SPDX-License-Identifier: BSD-3-Clause */
/* Linked into coverage builds with --wrap=_exit, since forked children skip the exit handlers. */

void __gcov_dump(void);
_Noreturn void __real__exit(int status);
_Noreturn void __wrap__exit(int status);

void __wrap__exit(int status)
{
	__gcov_dump();
	__real__exit(status);
}
