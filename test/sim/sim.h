/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A deterministic simulator: real devices on a faulty network, on virtual time.
 *
 *   scenario, plan, mishap   what a seed decides: faults, QPs, requests, deliberate mistakes
 *   address, network, nic    the frames' way from one device to another
 *   world, app, arena        devices, the application that drives them, and its memory
 *   model, verdict, board    what the application was promised
 *   observer, *_rules        what the wire must look like
 *   packet, signalling       the form of each frame
 *   walk/                    a second driver: RC, UC and UD, under random control calls
 *   services/                a third: RD, XRC, SRD and raw datagrams, each with its guarantee
 *   seed, dice, trace, tally chance, time and failure, and what the runs have covered
 */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include "trace.h"

/* Run one seed, and return its trace's hash. A failure aborts, saying how to replay it. */
uint64_t sim_run(uint64_t seed, enum trace_mode mode);

/* The same for the second driver. */
uint64_t walk_run(uint64_t seed, enum trace_mode mode);

/* The same for the third driver, and one service. */
uint64_t rd_run(uint64_t seed, enum trace_mode mode);
uint64_t xrc_run(uint64_t seed, enum trace_mode mode);
uint64_t srd_run(uint64_t seed, enum trace_mode mode);
uint64_t raw_run(uint64_t seed, enum trace_mode mode);

#endif
