/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * dpverbs: RDMA verbs over DPDK, with RoCEv2 on the wire.
 *
 * These rules hold for every declaration below.
 *
 * Errors:  A call returns 0 (or a count) on success and a negative errno on failure; a constructor
 *          returns NULL and sets errno. dpv_last_error() then names the cause. A failed call
 *          changes nothing, unless it says otherwise. A NULL handle gives EINVAL.
 * Threads: Any call may be made from any thread at any time, except that nothing may use an
 *          object during or after its destruction.
 * Fork:    Objects stay with the process that made them. In a child, destroying one succeeds and
 *          does nothing, and any other call that can fail gives ENODEV.
 * Structs: Zero a struct before filling it in. Zero means the default, and reserved fields must
 *          stay zero. Those of work requests and of struct dpv_qp_attr are not checked, as only a
 *          new opcode, flag or mask bit will ever give them a meaning. The library keeps no pointer
 *          to a struct or string that it is passed.
 * Values:  Names and numbers are those of libibverbs, wherever it has them.
 */
#ifndef DPVERBS_VERBS_H
#define DPVERBS_VERBS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct dpv_device;
struct dpv_pd;
struct dpv_mr;
struct dpv_cq;
struct dpv_qp;

/** The library's version, such as "0.1.0". The string is static. */
const char *dpv_version(void);

/**
 * One sentence on why this thread's latest failed call failed, or "" if none has.
 * The string belongs to the thread and changes at its next failure.
 */
const char *dpv_last_error(void);

/* Addresses */

/** An IP address as RoCEv2 names it: IPv4 a.b.c.d is ::ffff:a.b.c.d. */
union dpv_gid {
	uint8_t raw[16];
	struct {
		uint64_t subnet_prefix; /**< Network byte order. */
		uint64_t interface_id;  /**< Network byte order. */
	} global;
};

/** Room for any GID as text, with its terminator. */
#define DPV_GID_STRLEN 46

/** Turn an IPv4 or IPv6 address into a GID. EINVAL if the text is neither. */
int dpv_parse_gid(const char *text, union dpv_gid *gid);

/** Write a GID into text, IPv4 in dotted form, and return text. Neither may be NULL. */
const char *dpv_format_gid(const union dpv_gid *gid, char text[DPV_GID_STRLEN]);

/** The most payload that one packet carries. */
enum dpv_mtu {
	DPV_MTU_256 = 1,
	DPV_MTU_512 = 2,
	DPV_MTU_1024 = 3,
	DPV_MTU_2048 = 4,
	DPV_MTU_4096 = 5,
};

/** The bytes in an enum dpv_mtu. */
#define DPV_MTU_BYTES(mtu) (128U << (mtu))

/* Devices */

/** Who runs the transport. */
enum dpv_progress_mode {
	/** DPV_PROGRESS if it is set, or else auto. */
	DPV_PROGRESS_DEFAULT = 0,
	/** The application while it polls, and a background thread when it stops. */
	DPV_PROGRESS_AUTO = 1,
	/** Only dpv_poll_cq(), dpv_post_send() and dpv_progress(). Nothing moves in between. */
	DPV_PROGRESS_CALLER = 2,
	/** A pinned thread that polls without pause. */
	DPV_PROGRESS_DEDICATED = 3,
};

/** Bits of dpv_device_config.flags. */
enum dpv_device_flags {
	/**
	 * A promise that no two threads use the device or its objects at once. It implies the same
	 * flag of each CQ and QP, and under DPV_PROGRESS_CALLER it removes all synchronisation.
	 */
	DPV_DEVICE_SINGLE_THREADED = 1 << 0,
};

/** How to open a device. A field that is zero or "" takes its environment variable. */
struct dpv_device_config {
	/**
	 * DPV_PORT: a PCI address, a vdev with its arguments ("net_tap0,iface=dpv0"), a kernel
	 * interface, or "host" (the default), on which this device's QPs reach only each other.
	 * To hand over a port of an EAL that is already running, give the port's ethdev name: the
	 * device reconfigures it and has sole use of it, and leaves it stopped when it closes.
	 */
	const char *port;
	/** DPV_IP: an IPv4 address, "192.0.2.2/24" (/24 if left out). The default is 127.0.0.1/8.
	 */
	const char *ip;
	/** DPV_GATEWAY: the router for addresses outside that subnet. */
	const char *gateway;
	/** DPV_CPUS: where the worker thread may run, "2" or "0,4-7". */
	const char *cpus;
	/** DPV_FAULTS: harm to frames sent, "drop=0.01,dup=0,reorder=0,corrupt=0,seed=1". */
	const char *faults;
	/** DPV_CAPTURE: a pcapng file to write every frame to. */
	const char *capture;
	/** DPV_EAL: further EAL arguments, used if this device is the one to start EAL. */
	const char *eal;
	/** DPV_LOG: "off", "error", "warning" (the default), "info" or "debug". Process-wide. */
	const char *log;
	/** DPV_PROGRESS: "auto", "caller" or "dedicated". */
	enum dpv_progress_mode progress;
	uint32_t flags;
	uint32_t reserved[30];
};

/**
 * Open a device. config may be NULL. Naming a DPDK port starts EAL, unless it is running; the
 * caller's affinity, signals and stdout are left alone.
 *
 * EINVAL for a bad setting, ENODEV if there is no such port, EBUSY if it is taken, EPERM if it
 * needs privileges, EOPNOTSUPP for IPv6 or several addresses, ENOMEM, or the errno of a capture
 * file that cannot be created.
 */
struct dpv_device *dpv_open_device(const struct dpv_device_config *config);

/**
 * Close a device. EBUSY while it has a PD or CQ. EIO if its capture file could not be written
 * in full; the device is closed all the same.
 */
int dpv_close_device(struct dpv_device *device);

/**
 * Run one step of the transport, unless another thread is doing so. Never blocks. Returns 1 if
 * the step found work and 0 if not. Only DPV_PROGRESS_CALLER ever needs it.
 */
int dpv_progress(struct dpv_device *device);

/** A device's limits and set-up. */
struct dpv_device_attr {
	uint32_t max_qp;
	uint32_t max_qp_wr; /**< Work requests in one queue. */
	uint32_t max_sge;   /**< Scatter/gather entries in one work request. */
	uint32_t max_inline_data;
	uint32_t max_qp_rd_atom; /**< Outstanding READs and atomics of a QP, in each direction. */
	uint32_t max_cqe;
	uint32_t max_mr;
	uint32_t max_neighbours;
	uint64_t max_msg_sz;
	enum dpv_progress_mode progress;
	int32_t worker_cpu;     /**< The CPU of a dedicated worker, or -1. */
	const char *crc_kernel; /**< The ICRC code chosen for this CPU. The string is static. */
	uint64_t hugepage_size; /**< Bytes in a page that dpv_alloc_mr() asks for; 0 if none. */
	uint64_t hugepages_free;
	uint32_t reserved[32];
};

/** Fill in attr. */
int dpv_query_device(struct dpv_device *device, struct dpv_device_attr *attr);

/** Whether a port's link carries frames. */
enum dpv_port_state {
	DPV_PORT_DOWN = 1,
	DPV_PORT_ACTIVE = 4,
};

/** A device's one port, number 1. */
struct dpv_port_attr {
	char name[64];
	char driver[32];
	enum dpv_port_state state;
	enum dpv_mtu active_mtu; /**< The largest path MTU that fits the link. */
	uint32_t link_mtu;       /**< Bytes in the link's largest IP packet. */
	int32_t numa_node;       /**< -1 if the port has none. */
	union dpv_gid gid;       /**< GID 0, to which gateway and prefix_len belong. */
	union dpv_gid gateway;   /**< Zero if there is none. */
	uint8_t mac[6];
	uint8_t prefix_len;
	uint8_t reserved[129];
};

/** Fill in attr. */
int dpv_query_port(struct dpv_device *device, struct dpv_port_attr *attr);

/** One of a device's counts since it was opened. The strings are static, and names are stable. */
struct dpv_counter {
	const char *name; /**< Such as "retransmits" or "rx_bad_icrc". */
	const char *description;
	uint64_t value;
	uint64_t reserved;
};

/** Fill in at most max counters, all read at one instant, and return how many the device has. */
int dpv_query_counters(struct dpv_device *device, struct dpv_counter *counters, int max);

/**
 * Give an address on the device's subnet a fixed MAC, which ARP neither asks for nor changes.
 * A NULL mac hands the address back to ARP. Connected QPs take a new MAC at once; after a NULL
 * they keep the old one until a timeout makes them ask.
 *
 * EINVAL for a multicast MAC or an address that cannot be a neighbour, ENOENT when removing an
 * entry that is not there, ENOSPC beyond max_neighbours.
 */
int dpv_set_neighbour(struct dpv_device *device, const union dpv_gid *gid, const uint8_t mac[6]);

/* Protection domains and memory regions */

/** Make a protection domain: a QP can use only the regions of its own. ENOMEM. */
struct dpv_pd *dpv_alloc_pd(struct dpv_device *device);

/** Destroy a protection domain. EBUSY while it has a region or QP. */
int dpv_dealloc_pd(struct dpv_pd *pd);

/** Rights to a region, beyond local reading. REMOTE_WRITE and REMOTE_ATOMIC need LOCAL_WRITE. */
enum dpv_access_flags {
	DPV_ACCESS_LOCAL_WRITE = 1 << 0,
	DPV_ACCESS_REMOTE_WRITE = 1 << 1,
	DPV_ACCESS_REMOTE_READ = 1 << 2,
	DPV_ACCESS_REMOTE_ATOMIC = 1 << 3,
	DPV_ACCESS_RELAXED_ORDERING = 1 << 20, /**< Accepted, and has no effect. */
};

/**
 * Allocate zeroed memory on the port's NUMA node, and register it. It takes whole hugepages, or
 * ordinary pages when too few are free, so allocate a few large regions and not many small ones.
 * The region owns the memory.
 *
 * EINVAL for bad access flags or a length of 0, ENOMEM, ENOSPC beyond max_mr.
 */
struct dpv_mr *dpv_alloc_mr(struct dpv_pd *pd, size_t length, unsigned int access);

/**
 * Register the caller's memory, which must stay mapped with the same rights until it is
 * deregistered. Its pages are faulted in. Inside memory from dpv_alloc_mr() on the same device,
 * this needs no system call.
 *
 * EFAULT if any of the range is unmapped or lacks the rights asked for, EINVAL for bad access
 * flags, ENOMEM, ENOSPC beyond max_mr.
 */
struct dpv_mr *dpv_reg_mr(struct dpv_pd *pd, void *addr, size_t length, unsigned int access);

/**
 * Deregister a region, and free its memory if dpv_alloc_mr() made it. On return the device no
 * longer touches the memory, and work that still names it fails.
 *
 * EBUSY while another region is registered inside this one's own memory.
 */
int dpv_dereg_mr(struct dpv_mr *mr);

/** A region's first byte, or NULL for a NULL region. Work requests and peers use this address. */
void *dpv_mr_addr(const struct dpv_mr *mr);

/** A region's length in bytes, or 0 for a NULL region. */
size_t dpv_mr_length(const struct dpv_mr *mr);

/** The key for local scatter/gather entries. No key is 0, which a NULL region gives. */
uint32_t dpv_mr_lkey(const struct dpv_mr *mr);

/** The key for a peer's READs, WRITEs and atomics. No key is 0, which a NULL region gives. */
uint32_t dpv_mr_rkey(const struct dpv_mr *mr);

/** 1 if the region lies in hugepages from dpv_alloc_mr(), or else 0. */
int dpv_mr_on_hugepages(const struct dpv_mr *mr);

/* Completion queues */

/** How a work request ended. Any status but SUCCESS means that its QP is in ERR. */
enum dpv_wc_status {
	DPV_WC_SUCCESS = 0,
	DPV_WC_LOC_LEN_ERR = 1,        /**< The data does not fit the local buffers. */
	DPV_WC_LOC_PROT_ERR = 4,       /**< A scatter/gather entry breaks its L_Key's limits. */
	DPV_WC_WR_FLUSH_ERR = 5,       /**< The QP was in ERR before this request finished. */
	DPV_WC_BAD_RESP_ERR = 7,       /**< The peer gave the wrong kind of response. */
	DPV_WC_LOC_ACCESS_ERR = 8,     /**< An inbound WRITE with immediate was refused. */
	DPV_WC_REM_INV_REQ_ERR = 9,    /**< The responder found the request invalid. */
	DPV_WC_REM_ACCESS_ERR = 10,    /**< The responder refused the R_Key, range or right. */
	DPV_WC_REM_OP_ERR = 11,        /**< The responder's receive was faulty. */
	DPV_WC_RETRY_EXC_ERR = 12,     /**< The peer did not answer. */
	DPV_WC_RNR_RETRY_EXC_ERR = 13, /**< The peer posted no receive. */
};

/** A status's name, such as "RETRY_EXC_ERR", or "UNKNOWN". The string is static. */
const char *dpv_wc_status_str(enum dpv_wc_status status);

/** What completed. Receives have the DPV_WC_RECV bit set. */
enum dpv_wc_opcode {
	DPV_WC_SEND = 0,
	DPV_WC_RDMA_WRITE = 1,
	DPV_WC_RDMA_READ = 2,
	DPV_WC_COMP_SWAP = 3,
	DPV_WC_FETCH_ADD = 4,
	DPV_WC_RECV = 128,
	DPV_WC_RECV_RDMA_WITH_IMM = 129,
};

/** Bits of dpv_wc.wc_flags. */
enum dpv_wc_flags {
	DPV_WC_WITH_IMM = 1 << 1, /**< imm_data is valid. */
};

/** A work completion. On failure only wr_id, status, qp_num and the DPV_WC_RECV bit are valid. */
struct dpv_wc {
	uint64_t wr_id;
	enum dpv_wc_status status;
	enum dpv_wc_opcode opcode;
	uint32_t byte_len; /**< The message's length. */
	uint32_t imm_data; /**< The sender's four bytes, unchanged. */
	uint32_t qp_num;
	uint32_t wc_flags;
	uint32_t reserved[8];
};

/** Bits of dpv_cq_init_attr.flags. */
enum dpv_cq_flags {
	/** A promise that no two threads poll this CQ at once, which makes polling cheaper. */
	DPV_CQ_SINGLE_THREADED = 1 << 0,
};

/** How to make a completion queue. */
struct dpv_cq_init_attr {
	uint32_t cqe; /**< The completions that it holds. The default is 1024. */
	uint32_t flags;
	uint32_t reserved[22];
};

/** Make a completion queue. attr may be NULL. EINVAL beyond max_cqe, ENOMEM. */
struct dpv_cq *dpv_create_cq(struct dpv_device *device, const struct dpv_cq_init_attr *attr);

/** Destroy a completion queue, with whatever it holds. EBUSY while a QP uses it. */
int dpv_destroy_cq(struct dpv_cq *cq);

/**
 * Move at most max completions to wc, oldest first, and return how many. Never blocks. Unless the
 * device has a dedicated worker, this runs a step of the transport when the CQ is empty, and now
 * and then when it is not.
 *
 * A CQ as deep as all the queues that it serves never overflows. A completion that finds a
 * smaller one full breaks it for good: its QPs go to ERR as packets reach
 * them, and once the CQ is drained this call gives EOVERFLOW.
 */
int dpv_poll_cq(struct dpv_cq *cq, int max, struct dpv_wc *wc);

/* Queue pairs */

/** Transport services. */
enum dpv_qp_type {
	DPV_QPT_RC = 2, /**< Reliable Connection, the default. */
};

/** The sizes of a QP's queues. */
struct dpv_qp_cap {
	uint32_t max_send_wr;     /**< The default is 128. */
	uint32_t max_recv_wr;     /**< The default is 128. */
	uint32_t max_send_sge;    /**< The default is 1. */
	uint32_t max_recv_sge;    /**< The default is 1. */
	uint32_t max_inline_data; /**< The default is 64. */
	uint32_t reserved[4];
};

/** Bits of dpv_qp_init_attr.flags. */
enum dpv_qp_flags {
	/** A promise that no post overlaps a modify, or another post to the same queue. */
	DPV_QP_SINGLE_THREADED = 1 << 0,
};

/** How to make a queue pair. */
struct dpv_qp_init_attr {
	struct dpv_cq *send_cq; /**< Required. */
	struct dpv_cq *recv_cq; /**< The default is send_cq. */
	struct dpv_qp_cap cap;
	enum dpv_qp_type qp_type;
	int sq_sig_all; /**< Treat every send as DPV_SEND_SIGNALED. */
	uint32_t flags;
	uint32_t reserved[24];
};

/**
 * Make a queue pair, in RESET. EINVAL for a size beyond the device's limits or a CQ of another
 * device, EOPNOTSUPP for another type, ENOMEM, ENOSPC beyond max_qp.
 */
struct dpv_qp *dpv_create_qp(struct dpv_pd *pd, const struct dpv_qp_init_attr *attr);

/**
 * Destroy a queue pair in any state. Unfinished work is dropped without completions, and its
 * buffers are the caller's again. Completions already in a CQ stay there.
 */
int dpv_destroy_qp(struct dpv_qp *qp);

/** A QP's 24-bit number, or 0 for a NULL QP. */
uint32_t dpv_qp_num(const struct dpv_qp *qp);

/** One static sentence on why a QP is in ERR, or NULL if it is not. */
const char *dpv_qp_error(const struct dpv_qp *qp);

/** Queue pair states. */
enum dpv_qp_state {
	DPV_QPS_RESET = 0, /**< Empty. Entering it drops posted work without completions. */
	DPV_QPS_INIT = 1,  /**< Receives may be posted. */
	DPV_QPS_RTR = 2,   /**< Ready to receive: the peer's requests are served. */
	DPV_QPS_RTS = 3,   /**< Ready to send. */
	DPV_QPS_ERR = 6,   /**< All work completes with WR_FLUSH_ERR. */
};

/** The IP header's fields on the way to a peer. */
struct dpv_global_route {
	union dpv_gid dgid;
	uint32_t flow_label;   /**< Picks the UDP source port. 0 derives it from the QP numbers. */
	uint8_t sgid_index;    /**< Must be 0. */
	uint8_t hop_limit;     /**< The TTL. 0 means 64. */
	uint8_t traffic_class; /**< DSCP in the high six bits. The low two are not sent. */
	uint8_t reserved;
};

/** An address vector. */
struct dpv_ah_attr {
	struct dpv_global_route grh;
	uint32_t reserved[6];
};

/** Which fields of a struct dpv_qp_attr count. */
enum dpv_qp_attr_mask {
	DPV_QP_STATE = 1 << 0,
	DPV_QP_CUR_STATE = 1 << 1,
	DPV_QP_ACCESS_FLAGS = 1 << 3,
	DPV_QP_PKEY_INDEX = 1 << 4,
	DPV_QP_PORT = 1 << 5,
	DPV_QP_AV = 1 << 7,
	DPV_QP_PATH_MTU = 1 << 8,
	DPV_QP_TIMEOUT = 1 << 9,
	DPV_QP_RETRY_CNT = 1 << 10,
	DPV_QP_RNR_RETRY = 1 << 11,
	DPV_QP_RQ_PSN = 1 << 12,
	DPV_QP_MAX_QP_RD_ATOMIC = 1 << 13,
	DPV_QP_MIN_RNR_TIMER = 1 << 15,
	DPV_QP_SQ_PSN = 1 << 16,
	DPV_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
	DPV_QP_DEST_QPN = 1 << 20,
};

/** A QP's attributes. A field that the mask names is taken literally, zero included. */
struct dpv_qp_attr {
	enum dpv_qp_state qp_state;
	enum dpv_qp_state cur_qp_state; /**< The call fails unless the QP is in this state. */
	enum dpv_mtu path_mtu;          /**< Must be the same at both ends. */
	uint32_t rq_psn;                /**< The first PSN that the peer sends. */
	uint32_t sq_psn;                /**< The first PSN that this QP sends. */
	uint32_t dest_qp_num;
	uint32_t qp_access_flags; /**< The DPV_ACCESS_REMOTE_ operations that the peer may use. */
	struct dpv_qp_cap cap;    /**< Filled in by dpv_query_qp() only. */
	struct dpv_ah_attr ah_attr;
	uint16_t pkey_index;        /**< Must be 0, for P_Key 0xFFFF. */
	uint8_t port_num;           /**< Must be 1. */
	uint8_t max_rd_atomic;      /**< Our READs and atomics in flight: at most the peer's... */
	uint8_t max_dest_rd_atomic; /**< ...room for them, which this field sets. */
	uint8_t min_rnr_timer; /**< The peer's wait when no receive is posted: 1-31, 0 longest. */
	uint8_t timeout;       /**< Resend after 4.096 us * 2^timeout, for 1-31. 0 never does. */
	uint8_t retry_cnt;     /**< Resends without progress before RETRY_EXC_ERR, 0-7. */
	uint8_t rnr_retry;     /**< Resends for want of a receive, 0-6. 7 has no limit. */
	uint8_t reserved[135];
};

/**
 * Change a QP's state or attributes. Each transition needs these bits, and allows those in ().
 *
 *   RESET to INIT  PKEY_INDEX PORT ACCESS_FLAGS
 *   INIT to INIT   (PKEY_INDEX PORT ACCESS_FLAGS)
 *   INIT to RTR    AV PATH_MTU DEST_QPN RQ_PSN MAX_DEST_RD_ATOMIC MIN_RNR_TIMER
 *                  (ACCESS_FLAGS PKEY_INDEX)
 *   RTR to RTS     SQ_PSN TIMEOUT RETRY_CNT RNR_RETRY MAX_QP_RD_ATOMIC
 *                  (CUR_STATE ACCESS_FLAGS MIN_RNR_TIMER)
 *   RTS to RTS     (CUR_STATE ACCESS_FLAGS MIN_RNR_TIMER)
 *   any to RESET, and any but RESET to ERR
 *
 * It does not wait for ARP: a peer that never answers gives RETRY_EXC_ERR on the first send.
 *
 * EINVAL for a bad transition, mask or value, ENETUNREACH if there is no route to the peer,
 * EOPNOTSUPP for an IPv6 peer, ENOSPC beyond max_neighbours, ENOMEM.
 */
int dpv_modify_qp(struct dpv_qp *qp, const struct dpv_qp_attr *attr, unsigned int mask);

/** Fill in every attribute. sq_psn and rq_psn are the next new PSNs in each direction. */
int dpv_query_qp(struct dpv_qp *qp, struct dpv_qp_attr *attr);

/**
 * What a peer must know to connect to a QP. Numbers are in host byte order. Its reserved field is
 * ignored, so it may come from a later release.
 */
struct dpv_endpoint {
	union dpv_gid gid;
	uint32_t qp_num;
	uint32_t psn;                /**< The first PSN that the QP sends. */
	uint32_t mtu;                /**< Its largest enum dpv_mtu. 0 means the same as ours. */
	uint32_t max_dest_rd_atomic; /**< Its room for READs and atomics. 0 means 16. */
	uint64_t device_id;          /**< Tells devices with one address apart. 0 means unknown. */
	uint32_t reserved[6];
};

/** Describe a QP for its peer's dpv_connect_qp(). The PSN is random, and new after each RESET. */
int dpv_query_endpoint(struct dpv_qp *qp, struct dpv_endpoint *endpoint);

/**
 * Take a QP from RESET or INIT to RTS, connected to a peer. The peer must do the same, and gets
 * requests only once it has: those that come earlier are dropped and resent.
 *
 * The defaults are the smaller MTU of the two ends, every remote access flag (from INIT, the flags
 * already set), 16 READs and atomics each way, timeout 14 (67 ms), retry_cnt 7, rnr_retry 7 and
 * min_rnr_timer 6 (80 us). mask names the fields of attr that replace them; attr may be NULL if
 * it is 0, and an ah_attr may leave dgid zero. Replacing PATH_MTU, SQ_PSN or MAX_DEST_RD_ATOMIC
 * changes what dpv_query_endpoint() reports, and the peer must use the new value.
 *
 * EADDRINUSE if the peer is another device with our own address, and the errors of dpv_modify_qp().
 */
int dpv_connect_qp(struct dpv_qp *qp, const struct dpv_endpoint *peer,
		   const struct dpv_qp_attr *attr, unsigned int mask);

/* Work requests */

/** A piece of a message, inside the region that lkey names. An empty piece is ignored. */
struct dpv_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

/** Send queue operations. */
enum dpv_wr_opcode {
	DPV_WR_RDMA_WRITE = 0,
	DPV_WR_RDMA_WRITE_WITH_IMM = 1, /**< Also completes one of the peer's receives. */
	DPV_WR_SEND = 2,
	DPV_WR_SEND_WITH_IMM = 3,
	DPV_WR_RDMA_READ = 4,
	DPV_WR_ATOMIC_CMP_AND_SWP = 5,
	DPV_WR_ATOMIC_FETCH_AND_ADD = 6,
};

/** Bits of dpv_send_wr.send_flags. */
enum dpv_send_flags {
	/** Start only when all earlier READs and atomics have completed. */
	DPV_SEND_FENCE = 1 << 0,
	/** Give a completion on success. A failure always gives one. */
	DPV_SEND_SIGNALED = 1 << 1,
	/** Set the solicited event bit, on a SEND or a WRITE with immediate. */
	DPV_SEND_SOLICITED = 1 << 2,
	/** Copy a SEND's or WRITE's data while posting: it needs no key, and is free on return. */
	DPV_SEND_INLINE = 1 << 3,
};

/** A send work request. Its entries add up to at most 2^31 bytes, and to 8 for an atomic. */
struct dpv_send_wr {
	uint64_t wr_id; /**< Returned in the completion. */
	struct dpv_send_wr *next;
	struct dpv_sge *sg_list;
	int num_sge;
	enum dpv_wr_opcode opcode;
	unsigned int send_flags;
	uint32_t imm_data; /**< Sent as it lies in memory; by convention in network byte order. */
	union {
		struct {
			uint64_t remote_addr;
			uint32_t rkey;
		} rdma;
		/** Acts on an aligned 64-bit host-order integer, and returns its old value. */
		struct {
			uint64_t remote_addr;
			uint64_t compare_add;
			uint64_t swap;
			uint32_t rkey;
		} atomic;
	} wr;
	uint64_t reserved[7];
};

/** A receive work request. */
struct dpv_recv_wr {
	uint64_t wr_id; /**< Returned in the completion. */
	struct dpv_recv_wr *next;
	struct dpv_sge *sg_list;
	int num_sge;
	uint32_t reserved;
};

/**
 * Post a list of sends to a QP in RTS, or in ERR to have them flushed. They start and complete
 * in order, and a list is much cheaper than single posts. The list is free on return; the data
 * buffers are the device's until this request or a later one completes. Keys and ranges are
 * checked when the request runs, and reported in its completion.
 *
 * On failure the requests before *bad_wr are posted and the rest are not. bad_wr may be NULL.
 * ENOMEM if the queue is full: a request keeps its place until it is done and, if it gives a
 * completion, until that is polled. EINVAL for a wrong state or a malformed request.
 */
int dpv_post_send(struct dpv_qp *qp, struct dpv_send_wr *wr, struct dpv_send_wr **bad_wr);

/**
 * Post a list of receives to a QP in any state but RESET. Each inbound SEND or WRITE with
 * immediate takes the oldest. Buffers need DPV_ACCESS_LOCAL_WRITE. Ownership and errors are as
 * for dpv_post_send().
 */
int dpv_post_recv(struct dpv_qp *qp, struct dpv_recv_wr *wr, struct dpv_recv_wr **bad_wr);

#ifdef __cplusplus
}
#endif

#endif /* DPVERBS_VERBS_H */
