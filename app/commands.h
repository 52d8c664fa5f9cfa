/* SPDX-License-Identifier: BSD-3-Clause */
/* The subcommands of dpv. Each gets its own name as argv[0], and returns 0 or fail(). */
#ifndef DPV_APP_COMMANDS_H
#define DPV_APP_COMMANDS_H

int bw_command(int argc, char **argv);
int lat_command(int argc, char **argv);
int info_command(int argc, char **argv);
int top_command(int argc, char **argv);
int share_command(int argc, char **argv);
int run_command(int argc, char **argv);
int net_command(int argc, char **argv);
int disk_command(int argc, char **argv);

#endif
