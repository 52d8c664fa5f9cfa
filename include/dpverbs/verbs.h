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
 *          object during or after its destruction. A thread must not be cancelled inside a call,
 *          other than dpv_wait_comp_channel().
 * Fork:    Objects stay with the process that made them. In a child, destroying one succeeds and
 *          does nothing, and any other call that can fail gives ENODEV.
 * Structs: Zero a struct before filling it in. Zero means the default, and reserved fields must
 *          stay zero. Those of work requests, binds and modify calls are not checked, as only a new
 *          opcode, flag or mask bit will ever give them a meaning. A query zeroes them. The library
 *          keeps no pointer to a struct or string that it is passed.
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
struct dpv_mw;
struct dpv_ah;
struct dpv_comp_channel;
struct dpv_cq;
struct dpv_srq;
struct dpv_qp;
struct dpv_xrcd;
struct dpv_rdd;
struct dpv_eec;

/** The library's version, such as "0.1.0". The string is static. */
const char *dpv_version(void);

/**
 * One sentence on why this thread's latest failed call failed, or "" if none has.
 * The string belongs to the thread and changes at its next failure.
 */
const char *dpv_last_error(void);

/**
 * Set errno to code, and this thread's dpv_last_error() to a sentence, which may quote the old one.
 * It lets a library on top of this one report its failures in the same way. format is not NULL.
 */
void dpv_set_error(int code, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));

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
	/** Only calls that poll, send or wait, and dpv_progress(). Nothing moves in between. */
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
	/**
	 * A promise to keep polling after a message has come. Its ACK then waits for a later poll,
	 * so that a reply can leave first. Under DPV_PROGRESS_CALLER a program that breaks the
	 * promise makes its peer time out. Modifying or destroying a QP sends what is held.
	 */
	DPV_DEVICE_LATE_ACK = 1 << 1,
	/**
	 * Use a DPDK port as a bare wire. The device has no address and answers nothing. Its one
	 * QP, raw Ethertype with a raw_protocol of 0, gets every frame and may send any, with one
	 * VLAN tag beyond link_mtu. It has one worker, and of the variables it takes only DPV_EAL,
	 * DPV_LOG, DPV_MONITOR and DPV_PROGRESS, since the others describe a process's main device.
	 */
	DPV_DEVICE_PROMISCUOUS = 1 << 2,
	/**
	 * Hide the device from `dpv top` and from DPDK's telemetry, as DPV_MONITOR=off does. While
	 * any device is not hidden, the process has a sleeping thread and a socket for them.
	 */
	DPV_DEVICE_NO_MONITOR = 1 << 3,
};

/** How to open a device. A field that is zero or "" takes its environment variable. */
struct dpv_device_config {
	/**
	 * DPV_PORT: a PCI address, a vdev with its arguments ("net_tap0,iface=dpv0"), a kernel
	 * interface, or "host" (the default), on which up to 64 devices of one user and network
	 * namespace, in any processes, are as one. "host,name=X" is a separate such link.
	 * To hand over a port of an EAL that is already running, give the port's ethdev name: the
	 * device reconfigures it and has sole use of it, and leaves it stopped when it closes.
	 */
	const char *port;
	/**
	 * DPV_IP: up to 16 addresses, "192.0.2.2/24,2001:db8::2/64", which are GIDs 0 onwards. A
	 * prefix left out is /24 or /64, and "@100" after it puts that address on a VLAN. The
	 * default is 127.0.0.1/8; on "host", behind the addresses of any shared port.
	 */
	const char *ip;
	/** DPV_GATEWAY: routers, separated by commas. Each serves the addresses on its subnet. */
	const char *gateway;
	/** DPV_CPUS: where the workers' threads may run, "2" or "0,4-7". */
	const char *cpus;
	/** DPV_FAULTS: harm to frames sent, "drop=0.01,dup=0,reorder=0,corrupt=0,seed=1". */
	const char *faults;
	/** DPV_CAPTURE: a pcapng file to write every frame to. "%p" stands for the process id. */
	const char *capture;
	/** DPV_EAL: further EAL arguments, used if this device is the one to start EAL. */
	const char *eal;
	/** DPV_LOG: "off", "error", "warning" (the default), "info" or "debug". Process-wide. */
	const char *log;
	/** DPV_PROGRESS: "auto", "caller" or "dedicated". */
	enum dpv_progress_mode progress;
	uint32_t flags;
	/** DPV_PKEYS: up to 16 P_Keys, "0xffff,0x8001". The default is 0xffff alone. */
	const char *pkeys;
	/**
	 * DPV_WORKERS: up to 16, and only 1 under DPV_PROGRESS_CALLER. The default is 1, or under
	 * DPV_PROGRESS_DEDICATED one for each CPU that cpus names.
	 */
	uint32_t workers;
	uint32_t reserved0;
	/**
	 * No variable. Share the port and ip with the devices of a host link: "host", to which
	 * ",name=X" and, for root, ",user=NAME" may be added. This device then makes no QPs.
	 */
	const char *share;
	uint32_t reserved[24];
};

/**
 * Open a device. config may be NULL. Naming a DPDK port starts EAL, unless it is running; the
 * caller's affinity, signals and stdout are left alone.
 *
 * EINVAL for a bad setting, ENODEV if there is no such port, EBUSY if it is taken or full, EPERM if
 * it needs privileges, ENOMEM, EMFILE; of a capture file, EBUSY if it is in use, or open()'s errno.
 */
struct dpv_device *dpv_open_device(const struct dpv_device_config *config);

/**
 * Close a device. EBUSY while it has a domain, CQ, channel or id. EIO if its capture file could
 * not be written in full; the device is closed all the same. EDEADLK from one of its own callbacks.
 */
int dpv_close_device(struct dpv_device *device);

/**
 * Run one step of each worker, unless another thread is doing so. Never blocks. Returns 1 if
 * the step found work and 0 if not. Only DPV_PROGRESS_CALLER ever needs it.
 */
int dpv_progress(struct dpv_device *device);

/** A device's limits and set-up. */
struct dpv_device_attr {
	uint32_t max_qp;    /**< QPs, EE contexts and XRC SRQs together. */
	uint32_t max_qp_wr; /**< Work requests in one queue, an SRQ included. */
	uint32_t max_sge;   /**< Scatter/gather entries in one work request. */
	uint32_t max_inline_data;
	uint32_t max_qp_rd_atom; /**< Outstanding READs and atomics of a QP, in each direction. */
	uint32_t max_cqe;
	uint32_t max_mr; /**< Regions and windows together. */
	uint32_t max_neighbours;
	uint64_t max_msg_sz;
	enum dpv_progress_mode progress;
	int32_t worker_cpu;     /**< The CPU of the first dedicated worker, or -1. */
	const char *crc_kernel; /**< The ICRC code chosen for this CPU. The string is static. */
	uint64_t hugepage_size; /**< Bytes in a page that dpv_alloc_mr() asks for; 0 if none. */
	uint64_t hugepages_free;
	uint32_t max_mcast_grp;
	uint32_t workers;
	uint32_t max_cm_id;
	uint32_t max_srd_peers; /**< That one SRD QP remembers, in each direction. */
	uint32_t flags;         /**< Those of its dpv_device_config. */
	uint32_t max_workers;
	uint32_t max_gids; /**< Addresses in a device's ip. */
	uint32_t max_pkeys;
	uint32_t max_host_devices; /**< On one host link. */
	uint32_t reserved[23];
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
	uint8_t gid_tbl_len;
	uint8_t pkey_tbl_len;
	uint8_t reserved[127];
};

/** Fill in attr. */
int dpv_query_port(struct dpv_device *device, struct dpv_port_attr *attr);

/** One of a port's addresses. */
struct dpv_gid_entry {
	union dpv_gid gid;
	union dpv_gid gateway; /**< Zero if there is none. */
	uint16_t vlan_id;      /**< 0 if its frames have no tag. */
	uint8_t prefix_len;
	uint8_t reserved[29];
};

/** Fill in entry. EINVAL unless index is below gid_tbl_len. */
int dpv_query_gid(struct dpv_device *device, unsigned int index, struct dpv_gid_entry *entry);

/** Set *pkey, in host byte order. EINVAL unless index is below pkey_tbl_len. */
int dpv_query_pkey(struct dpv_device *device, unsigned int index, uint16_t *pkey);

/**
 * Give an address on a subnet of the device's a fixed MAC, which ARP or neighbour discovery then
 * neither asks for nor changes. A NULL mac hands it back to them. Senders take a new MAC at once;
 * after a NULL they keep the old one until they next ask.
 *
 * EINVAL for a multicast MAC or an address that cannot be a neighbour, ENOENT when removing an
 * entry that is not there, ENOSPC beyond max_neighbours.
 */
int dpv_set_neighbour(struct dpv_device *device, const union dpv_gid *gid, const uint8_t mac[6]);

/* Protection domains and memory regions */

/** Make a protection domain: a QP uses only the keys and address handles of its own. ENOMEM. */
struct dpv_pd *dpv_alloc_pd(struct dpv_device *device);

/** Destroy a protection domain. EBUSY while any object belongs to it. */
int dpv_dealloc_pd(struct dpv_pd *pd);

/** Rights to a region, beyond local reading. REMOTE_WRITE and REMOTE_ATOMIC need LOCAL_WRITE. */
enum dpv_access_flags {
	DPV_ACCESS_LOCAL_WRITE = 1 << 0,
	DPV_ACCESS_REMOTE_WRITE = 1 << 1,
	DPV_ACCESS_REMOTE_READ = 1 << 2,
	DPV_ACCESS_REMOTE_ATOMIC = 1 << 3,
	DPV_ACCESS_MW_BIND = 1 << 4,           /**< Windows may be bound to it. */
	DPV_ACCESS_ZERO_BASED = 1 << 5,        /**< Its base address is 0. */
	DPV_ACCESS_FLUSH_GLOBAL = 1 << 8,      /**< A peer may FLUSH it to global visibility. */
	DPV_ACCESS_FLUSH_PERSISTENT = 1 << 9,  /**< No memory is persistent here: EOPNOTSUPP. */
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
 * dpv_reg_mr(), with iova as the base address: the one by which work requests and peers name the
 * first byte. EINVAL also if the range would pass 2^64, or if ZERO_BASED comes with another iova.
 */
struct dpv_mr *dpv_reg_mr_iova(struct dpv_pd *pd, void *addr, size_t length, uint64_t iova,
			       unsigned int access);

/** What dpv_rereg_mr() changes. */
enum dpv_rereg_mr_flags {
	DPV_REREG_MR_CHANGE_TRANSLATION = 1 << 0, /**< addr and length; addr becomes the base. */
	DPV_REREG_MR_CHANGE_PD = 1 << 1,
	DPV_REREG_MR_CHANGE_ACCESS = 1 << 2,
	DPV_REREG_MR_KEEP_KEYS = 1 << 16, /**< Whoever has the old keys gets the new region. */
};

/**
 * Change a region. Unless told to keep its keys it gets new ones, and on return the old are dead.
 * No other call may use it meanwhile. Its base stays, unless the translation or ZERO_BASED changes.
 *
 * EBUSY while a window is bound to it, EINVAL for a PD of another device or for a new translation
 * of memory from dpv_alloc_mr(), and the errors of dpv_reg_mr().
 */
int dpv_rereg_mr(struct dpv_mr *mr, unsigned int flags, struct dpv_pd *pd, void *addr,
		 size_t length, unsigned int access);

/**
 * Deregister a region, and free its memory if dpv_alloc_mr() made it. On return the device no
 * longer touches the memory, and work that still names it fails.
 *
 * EBUSY while a window is bound to it, or another region is registered inside its own memory.
 */
int dpv_dereg_mr(struct dpv_mr *mr);

/** A region's first byte, or NULL for a NULL region. */
void *dpv_mr_addr(const struct dpv_mr *mr);

/** A region's base address, which is dpv_mr_addr() unless another was chosen. 0 for NULL. */
uint64_t dpv_mr_iova(const struct dpv_mr *mr);

/** A region's length in bytes, or 0 for a NULL region. */
size_t dpv_mr_length(const struct dpv_mr *mr);

/** The key for local scatter/gather entries. No key is 0, which a NULL region gives. */
uint32_t dpv_mr_lkey(const struct dpv_mr *mr);

/** The key for a peer's READs, WRITEs and atomics. No key is 0, which a NULL region gives. */
uint32_t dpv_mr_rkey(const struct dpv_mr *mr);

/** 1 if the region lies in hugepages from dpv_alloc_mr(), or else 0. */
int dpv_mr_on_hugepages(const struct dpv_mr *mr);

/* Memory windows */

/** A window lends part of a region to peers, under a key that a work request can change. */
enum dpv_mw_type {
	/** Bound by dpv_bind_mw(), and reached through any QP of its PD. */
	DPV_MW_TYPE_1 = 1,
	/** Bound by DPV_WR_BIND_MW, and reached only through that QP, which it may outlive (2B). */
	DPV_MW_TYPE_2 = 2,
};

/** Make an unbound window. EINVAL for another type, ENOMEM, ENOSPC beyond max_mr. */
struct dpv_mw *dpv_alloc_mw(struct dpv_pd *pd, enum dpv_mw_type type);

/** Destroy a window, bound or not. On return its key is dead. */
int dpv_dealloc_mw(struct dpv_mw *mw);

/** The R_Key of the latest bind posted, or before any the window's first key. 0 for NULL. */
uint32_t dpv_mw_rkey(const struct dpv_mw *mw);

/** The same key with the next tag, for binding a type 2 window. */
#define DPV_INC_RKEY(rkey) (((rkey) & ~0xffU) | (((rkey) + 1) & 0xffU))

/**
 * What a window is to cover. The bind ends in MW_BIND_ERR unless QP, window and region share a PD;
 * the region has MW_BIND, is not zero-based and holds the range; and it has LOCAL_WRITE if the
 * window grants writing or atomics. A type 2 window must be unbound, and its length not 0.
 */
struct dpv_mw_bind_info {
	struct dpv_mr *mr;            /**< May be NULL if length is 0. */
	uint64_t addr;                /**< Counted as the region's own addresses are. */
	uint64_t length;              /**< 0 unbinds a type 1 window. */
	unsigned int mw_access_flags; /**< DPV_ACCESS_REMOTE_ flags, and for type 2 ZERO_BASED. */
	uint32_t reserved;
};

/** A request to bind a type 1 window. */
struct dpv_mw_bind {
	uint64_t wr_id;
	struct dpv_mw_bind_info bind_info;
	unsigned int send_flags; /**< DPV_SEND_SIGNALED and DPV_SEND_FENCE. */
	uint32_t reserved[5];
};

/**
 * Post a type 1 bind to a QP that has DPV_WR_BIND_MW. dpv_mw_rkey() has the new key on return, and
 * a later SEND on that QP may carry it. The old key dies when the bind runs. Errors are those of
 * dpv_post_send().
 */
int dpv_bind_mw(struct dpv_qp *qp, struct dpv_mw *mw, const struct dpv_mw_bind *bind);

/* Completion queues */

/** How a work request ended. dpv_qp_error() says more about one that stopped its QP. */
enum dpv_wc_status {
	DPV_WC_SUCCESS = 0,
	DPV_WC_LOC_LEN_ERR = 1,     /**< The data does not fit the local buffers. */
	DPV_WC_LOC_QP_OP_ERR = 2,   /**< Its address handle is of another PD, or it cannot run. */
	DPV_WC_LOC_PROT_ERR = 4,    /**< A scatter/gather entry breaks its L_Key's limits. */
	DPV_WC_WR_FLUSH_ERR = 5,    /**< The QP was in ERR or SQE before this finished. */
	DPV_WC_MW_BIND_ERR = 6,     /**< A bind or an invalidation broke the rules. */
	DPV_WC_BAD_RESP_ERR = 7,    /**< The peer gave the wrong kind of response. */
	DPV_WC_LOC_ACCESS_ERR = 8,  /**< An inbound WRITE with immediate was refused. */
	DPV_WC_REM_INV_REQ_ERR = 9, /**< The responder found the request invalid. */
	DPV_WC_REM_ACCESS_ERR = 10, /**< The responder refused the R_Key, range or right. */
	DPV_WC_REM_OP_ERR = 11,     /**< The responder's receive was faulty. */
	DPV_WC_RETRY_EXC_ERR = 12,  /**< The peer did not answer. */
	DPV_WC_RNR_RETRY_EXC_ERR = 13, /**< The peer posted no receive. */
	DPV_WC_LOC_RDD_VIOL_ERR = 14,  /**< The EE context is of another RD domain. */
	/** The peer has no such QP or XRC SRQ ready in that domain, or the Q_Key is wrong. */
	DPV_WC_REM_INV_RD_REQ_ERR = 15,
	/** The peer gave up an RD or XRC message midway, or forgot what it knew of an SRD one. */
	DPV_WC_REM_ABORT_ERR = 16,
	DPV_WC_INV_EECN_ERR = 17,      /**< There is no such EE context. */
	DPV_WC_INV_EEC_STATE_ERR = 18, /**< The EE context is not ready to send, or has failed. */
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
	DPV_WC_BIND_MW = 5,
	DPV_WC_LOCAL_INV = 6,
	DPV_WC_FLUSH = 8,
	DPV_WC_ATOMIC_WRITE = 9,
	DPV_WC_RECV = 128,
	DPV_WC_RECV_RDMA_WITH_IMM = 129,
};

/** Bits of dpv_wc.wc_flags. */
enum dpv_wc_flags {
	DPV_WC_GRH = 1 << 0,      /**< The buffer starts with a struct dpv_grh. */
	DPV_WC_WITH_IMM = 1 << 1, /**< imm_data is valid. */
	DPV_WC_WITH_INV = 1 << 3, /**< invalidated_rkey is valid. */
};

/** A work completion. On failure only wr_id, status, qp_num and the DPV_WC_RECV bit are valid. */
struct dpv_wc {
	uint64_t wr_id;
	enum dpv_wc_status status;
	enum dpv_wc_opcode opcode;
	uint32_t byte_len; /**< The message's length, with any struct dpv_grh. */
	__extension__ union {
		uint32_t imm_data; /**< The sender's four bytes, unchanged. */
		uint32_t invalidated_rkey;
	};
	uint32_t qp_num;
	uint32_t wc_flags;
	uint32_t src_qp; /**< The sender of a UD, SRD or RD message. */
	__extension__ union {
		uint32_t eec_num; /**< Our EE context by which an RD message came. */
		uint32_t srq_num; /**< The SRQ that an XRC message named. qp_num is the target's. */
		uint32_t ip_version; /**< 4 or 6, of a UD or SRD message with DPV_WC_GRH. */
	};
	uint32_t reserved[6];
};

/** Bits of dpv_cq_init_attr.flags. */
enum dpv_cq_flags {
	/** A promise that no two threads poll this CQ at once, which makes polling cheaper. */
	DPV_CQ_SINGLE_THREADED = 1 << 0,
};

/**
 * Make a channel, on which armed CQs announce their completions. ENOMEM, or EMFILE for want of a
 * descriptor.
 */
struct dpv_comp_channel *dpv_create_comp_channel(struct dpv_device *device);

/** Destroy a channel. EBUSY while a CQ uses it. */
int dpv_destroy_comp_channel(struct dpv_comp_channel *channel);

/**
 * A descriptor for poll() or epoll, readable while a notification waits. It stays the channel's:
 * do not read or close it. Its O_NONBLOCK flag may be changed, to no effect. Under
 * DPV_PROGRESS_CALLER, waiting on it runs no transport.
 */
int dpv_comp_channel_fd(const struct dpv_comp_channel *channel);

/**
 * Take a channel's oldest notification, and set *cq to its CQ. Waits up to timeout_ms, for ever if
 * that is negative, and under DPV_PROGRESS_CALLER runs the transport meanwhile. Nothing needs
 * acknowledging. A CQ with several takes turns with the others. EAGAIN if none came, EINTR if a
 * signal did.
 */
int dpv_get_cq_event(struct dpv_comp_channel *channel, struct dpv_cq **cq, int timeout_ms);

/**
 * Sleep until a channel has a notification, and leave it there. It sleeps as read() does: a handler
 * with SA_RESTART does not end the wait, any other gives EINTR, and the thread may be cancelled.
 * EOPNOTSUPP under DPV_PROGRESS_CALLER.
 */
int dpv_wait_comp_channel(struct dpv_comp_channel *channel);

/**
 * A CQ's notification as a call, on a thread of the library's. A device's callbacks run one at a
 * time, and may call any verb but dpv_close_device().
 */
typedef void dpv_cq_callback(struct dpv_cq *cq, void *cq_context);

/** How to make a completion queue. To be armed it needs a channel or a callback, not both. */
struct dpv_cq_init_attr {
	uint32_t cqe; /**< The completions that it holds. The default is 1024. */
	uint32_t flags;
	void *cq_context; /**< The caller's own. */
	struct dpv_comp_channel *channel;
	dpv_cq_callback *callback; /**< Not with DPV_DEVICE_SINGLE_THREADED. */
	uint32_t reserved[16];
};

/**
 * Make a completion queue. attr may be NULL. EINVAL beyond max_cqe or for a channel of another
 * device, ENOMEM, EAGAIN if the callback thread cannot start.
 */
struct dpv_cq *dpv_create_cq(struct dpv_device *device, const struct dpv_cq_init_attr *attr);

/**
 * Destroy a completion queue, with whatever it holds and its untaken notifications and events. It
 * waits for the CQ's callback to return, unless called from it. EBUSY while a QP uses it.
 */
int dpv_destroy_cq(struct dpv_cq *cq);

/** Fill in attr as the CQ is now. */
int dpv_query_cq(struct dpv_cq *cq, struct dpv_cq_init_attr *attr);

/** A CQ's cq_context, or NULL for a NULL CQ. */
void *dpv_cq_context(const struct dpv_cq *cq);

/**
 * Change how many completions a CQ holds, keeping those that it has. Traffic and polling may go on.
 * Memory is returned only when the CQ is destroyed.
 *
 * EINVAL for 0, beyond max_cqe or below what it holds now, EOVERFLOW if it is broken, ENOMEM.
 */
int dpv_resize_cq(struct dpv_cq *cq, uint32_t cqe);

/**
 * Drop the completions that a CQ now holds with this qp_num, as after that QP's reset or
 * destruction. A place is free at once if no other completion lies before it and the CQ is not
 * single-threaded, and otherwise when polling has passed it.
 */
int dpv_purge_cq(struct dpv_cq *cq, uint32_t qp_num);

/**
 * Arm a CQ: its next completion gives one notification. With solicited_only, only a failure or a
 * receive sent with DPV_SEND_SOLICITED does; arming for any completion outranks that. An overflow
 * counts as a failure. Completions already there give none, so poll once more after arming.
 *
 * EINVAL if the CQ has neither a channel nor a callback.
 */
int dpv_req_notify_cq(struct dpv_cq *cq, int solicited_only);

/**
 * Move at most max completions to wc, oldest first, and return how many. Never blocks. Unless the
 * device has a dedicated worker, this runs a step of the transport when the CQ is empty, and now
 * and then when it is not.
 *
 * A CQ as deep as all the queues that it serves never overflows, given that an SRQ is refilled only
 * for completions polled. A completion that finds it full breaks it for good: DPV_EVENT_CQ_ERR is
 * raised, its QPs go to ERR as they next work, and once it is drained this call gives EOVERFLOW.
 */
int dpv_poll_cq(struct dpv_cq *cq, int max, struct dpv_wc *wc);

/* Address handles */

/** The IP header's fields on the way to a peer. */
struct dpv_global_route {
	union dpv_gid dgid;
	uint32_t flow_label;   /**< Picks the UDP source port. 0 derives it from the QP numbers. */
	uint8_t sgid_index;    /**< Our address, which must be of dgid's IP version. */
	uint8_t hop_limit;     /**< The TTL. 0 means 64. */
	uint8_t traffic_class; /**< DSCP in the high six bits. The low two are ignored. */
	uint8_t reserved;
};

/** An address vector. */
struct dpv_ah_attr {
	struct dpv_global_route grh;
	uint8_t sl; /**< The VLAN tag's priority, 0-7. */
	uint8_t reserved[23];
};

/**
 * Make a destination for UD, SRD and raw IPv6 sends: a host or, on UD, a multicast group. It does
 * not wait for the next hop's MAC. An unreliable send does, for up to a second, and is then lost
 * like any other. Later sends of that QP wait behind it; other QPs do not.
 *
 * EINVAL for a bad field, ENETUNREACH if there is no route, ENOSPC beyond max_neighbours, ENOMEM.
 */
struct dpv_ah *dpv_create_ah(struct dpv_pd *pd, const struct dpv_ah_attr *attr);

/** Destroy an address handle. EBUSY while a send that names it is unfinished. */
int dpv_destroy_ah(struct dpv_ah *ah);

/** Fill in attr as it was given. */
int dpv_query_ah(struct dpv_ah *ah, struct dpv_ah_attr *attr);

/** How a UD, SRD or raw IPv6 receive starts: the IPv6 header, or 20 zeros and the IPv4 header. */
struct dpv_grh {
	uint8_t raw[40];
};

/**
 * Fill in attr with the way back to a datagram's sender, from its completion and the start of its
 * buffer. EINVAL unless wc succeeded with DPV_WC_GRH, and grh holds a header for this device.
 */
int dpv_init_ah_from_wc(struct dpv_device *device, const struct dpv_wc *wc,
			const struct dpv_grh *grh, struct dpv_ah_attr *attr);

/** dpv_init_ah_from_wc() and then dpv_create_ah(), with the errors of both. */
struct dpv_ah *dpv_create_ah_from_wc(struct dpv_pd *pd, const struct dpv_wc *wc,
				     const struct dpv_grh *grh);

/* XRC and RD domains */

/**
 * Open an XRC domain: its target QPs deliver to its SRQs, and to no others. With fd -1 it is new,
 * and this device's alone. Otherwise it is the domain of the file that fd names, which all devices
 * on one host link share; the caller may then close fd. A device gives the same handle for the same
 * file, and counts the calls.
 *
 * EBADF, EMFILE, ENOMEM.
 */
struct dpv_xrcd *dpv_open_xrcd(struct dpv_device *device, int fd);

/** Undo one dpv_open_xrcd(). The last gives EBUSY while a QP or SRQ of this device is in it. */
int dpv_close_xrcd(struct dpv_xrcd *xrcd);

/** Make an RD domain: its RD QPs send and receive by its EE contexts, and by no others. ENOMEM. */
struct dpv_rdd *dpv_alloc_rdd(struct dpv_device *device);

/** Destroy an RD domain. EBUSY while a QP or EE context is in it. */
int dpv_dealloc_rdd(struct dpv_rdd *rdd);

/* Shared receive queues */

/** An SRQ's sizes and limit. */
struct dpv_srq_attr {
	uint32_t max_wr;  /**< The default is 128. */
	uint32_t max_sge; /**< The default is 1. */
	/**
	 * When a message takes a receive and leaves fewer than this, DPV_EVENT_SRQ_LIMIT_REACHED is
	 * raised and the limit becomes 0, which is none.
	 */
	uint32_t srq_limit;
	uint32_t reserved[5];
};

/** How to make a shared receive queue. */
struct dpv_srq_init_attr {
	void *srq_context; /**< The caller's own. */
	struct dpv_srq_attr attr;
	struct dpv_xrcd *xrcd; /**< Makes it an XRC SRQ, which requests name by its number. */
	struct dpv_cq *cq;     /**< Where an XRC SRQ's receives complete. Required with xrcd. */
	uint32_t reserved[18];
};

/**
 * Make a receive queue that any QPs of the device may share. Its buffers are checked against its
 * own PD, and on XRC so are the R_Keys of requests that name it. attr may be NULL.
 *
 * EINVAL beyond the device's limits, for a limit above max_wr, or unless xrcd and cq come together
 * and are of the PD's device; ENOMEM; for an XRC SRQ, ENOSPC beyond max_qp.
 */
struct dpv_srq *dpv_create_srq(struct dpv_pd *pd, const struct dpv_srq_init_attr *attr);

/**
 * Destroy an SRQ, and drop its receives without completions. EBUSY while it is a QP's srq. An XRC
 * SRQ may go at any time, and a request that names it then ends its connection.
 */
int dpv_destroy_srq(struct dpv_srq *srq);

/** Which fields of a struct dpv_srq_attr count. */
enum dpv_srq_attr_mask {
	DPV_SRQ_MAX_WR = 1 << 0, /**< An SRQ cannot be resized: EOPNOTSUPP. */
	DPV_SRQ_LIMIT = 1 << 1,
};

/** Change an SRQ. EINVAL for an unknown bit, or a limit above max_wr. */
int dpv_modify_srq(struct dpv_srq *srq, const struct dpv_srq_attr *attr, unsigned int mask);

/** Fill in attr. */
int dpv_query_srq(struct dpv_srq *srq, struct dpv_srq_attr *attr);

/** An XRC SRQ's 24-bit number, which no other on its host link has. 0 for any other, or NULL. */
uint32_t dpv_srq_num(const struct dpv_srq *srq);

/** An SRQ's srq_context, or NULL for a NULL SRQ. */
void *dpv_srq_context(const struct dpv_srq *srq);

/* Queue pairs */

/** Transport services. */
enum dpv_qp_type {
	DPV_QPT_RC = 2, /**< Reliable Connection, the default. */
	/** Unreliable Connection: SEND and WRITE. A lost packet loses its message and no other. */
	DPV_QPT_UC = 3,
	/** Unreliable Datagram: SENDs of up to the port's active_mtu, each to its own peer. */
	DPV_QPT_UD = 4,
	/** IPv6 packets, each to an address handle, with raw_protocol as their next header. */
	DPV_QPT_RAW_IPV6 = 5,
	/** Whole Ethernet frames: it sends any, and gets those of the Ethertype raw_protocol. */
	DPV_QPT_RAW_ETHERTYPE = 6,
	/** Reliable Datagram: RC's operations, one at a time, to any QP behind an EE context. */
	DPV_QPT_RD = 7,
	/** XRC's initiator: RC's operations, each to an SRQ behind its peer. It only sends. */
	DPV_QPT_XRC_SEND = 9,
	/** XRC's target, the peer of one initiator. It has no PD, CQ or queues. */
	DPV_QPT_XRC_RECV = 10,
	/** Scalable Reliable Datagram: UD's SENDs, WRITE and READ, at most once and unordered. */
	DPV_QPT_SRD = 11,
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
enum dpv_qp_create_flags {
	/** A promise that no post overlaps a modify, or another post to the same queue. */
	DPV_QP_CREATE_SINGLE_THREADED = 1 << 0,
};

/** How to make a queue pair. */
struct dpv_qp_init_attr {
	struct dpv_cq *send_cq; /**< Required, except by an XRC target. */
	struct dpv_cq *recv_cq; /**< The default is send_cq. */
	struct dpv_qp_cap cap;
	enum dpv_qp_type qp_type;
	int sq_sig_all; /**< Treat every send as DPV_SEND_SIGNALED. */
	uint32_t flags;
	/** Takes the place of the receive queue, whose sizes are then 0. Not on RD or XRC. */
	struct dpv_srq *srq;
	void *qp_context;      /**< The caller's own. */
	struct dpv_xrcd *xrcd; /**< An XRC target needs it. Other types ignore it. */
	struct dpv_rdd *rdd;   /**< Likewise for an RD QP. */
	/**
	 * A raw QP's Ethertype, from 0x0600 but not ARP's or VLAN's; or its next header, from 1 to
	 * 255 but not ICMPv6's. It gets only frames that the device has no use for itself.
	 * An Ethertype of 0 gets none, or under DPV_DEVICE_PROMISCUOUS, where it must be 0, all.
	 */
	uint32_t raw_protocol;
	uint32_t reserved[15];
};

/**
 * Make a queue pair, in RESET. An XRC target ignores pd, which may be NULL. On SRD, where no
 * completion tells of any other, sq_sig_all is always on.
 *
 * EINVAL for a size beyond the device's limits, an object of another device or a bad raw_protocol,
 * EOPNOTSUPP for another type, ENOMEM, ENOSPC beyond max_qp, EADDRINUSE if a QP of the device or
 * its host link has that raw_protocol.
 */
struct dpv_qp *dpv_create_qp(struct dpv_pd *pd, const struct dpv_qp_init_attr *attr);

/**
 * Destroy a queue pair in any state. Unfinished work is dropped without completions, and its
 * buffers are the caller's again. Completions already in a CQ stay there. A receive that it has
 * begun to fill from an SRQ is dropped too: to get that back, move the QP to ERR first.
 *
 * EBUSY while it is attached to a multicast group.
 */
int dpv_destroy_qp(struct dpv_qp *qp);

/**
 * Change the raw_protocol of a raw Ethertype QP, in any state. EINVAL for another type, a bad
 * Ethertype or a promiscuous device, and EADDRINUSE as from dpv_create_qp().
 */
int dpv_set_ethertype(struct dpv_qp *qp, uint16_t ethertype);

/** A QP's 24-bit number, or 0 for a NULL QP. */
uint32_t dpv_qp_num(const struct dpv_qp *qp);

/**
 * The index of the worker that runs a QP, or 0 for a NULL QP. QPs that share a CQ, an SRQ or an
 * XRC or RD domain share a worker, so a new QP may move older ones. Any other goes to the worker
 * that has the fewest.
 */
unsigned int dpv_qp_worker(const struct dpv_qp *qp);

/** A QP's qp_context, or NULL for a NULL QP. */
void *dpv_qp_context(const struct dpv_qp *qp);

/** One static sentence on why a QP is in ERR or SQE, or NULL if it is in neither. */
const char *dpv_qp_error(const struct dpv_qp *qp);

/** Queue pair states. */
enum dpv_qp_state {
	DPV_QPS_RESET = 0, /**< Empty. Entering it drops posted work without completions. */
	DPV_QPS_INIT = 1,  /**< Receives may be posted. */
	DPV_QPS_RTR = 2,   /**< Ready to receive: the peer's requests are served. */
	DPV_QPS_RTS = 3,   /**< Ready to send. */
	DPV_QPS_SQD = 4,   /**< Sends that have started finish, and the rest wait. */
	/** A UC, UD, RD or raw send failed: sends are flushed, and receives go on. */
	DPV_QPS_SQE = 5,
	DPV_QPS_ERR = 6, /**< All work completes with WR_FLUSH_ERR. */
};

/** Which fields of a struct dpv_qp_attr count. */
enum dpv_qp_attr_mask {
	DPV_QP_STATE = 1 << 0,
	DPV_QP_CUR_STATE = 1 << 1,
	DPV_QP_EN_SQD_ASYNC_NOTIFY = 1 << 2,
	DPV_QP_ACCESS_FLAGS = 1 << 3,
	DPV_QP_PKEY_INDEX = 1 << 4,
	DPV_QP_PORT = 1 << 5,
	DPV_QP_QKEY = 1 << 6,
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
	uint32_t qp_access_flags; /**< The REMOTE_ and FLUSH_ operations that the peer may use. */
	struct dpv_qp_cap cap;    /**< Filled in by dpv_query_qp() only. */
	struct dpv_ah_attr ah_attr;
	uint16_t pkey_index;        /**< A packet's P_Key must match this one, or be dropped. */
	uint8_t port_num;           /**< Must be 1. */
	uint8_t max_rd_atomic;      /**< Our READs and atomics in flight: at most the peer's... */
	uint8_t max_dest_rd_atomic; /**< ...room for them, which this field sets. */
	uint8_t min_rnr_timer; /**< The peer's wait when no receive is posted: 1-31, 0 longest. */
	uint8_t timeout;       /**< Retry after 4.096 us * 2^timeout, for 1-31. 0 never does. */
	uint8_t retry_cnt;     /**< Resends without progress before RETRY_EXC_ERR, 0-7. */
	uint8_t rnr_retry;     /**< Resends for want of a receive, 0-6. 7 has no limit. */
	uint8_t en_sqd_async_notify; /**< 1 asks for DPV_EVENT_SQ_DRAINED. */
	uint8_t sq_draining; /**< In SQD with sends unfinished. Filled in by dpv_query_qp() only. */
	uint8_t reserved0;
	uint32_t qkey; /**< A datagram must bring this, or be dropped. */
	uint8_t reserved[128];
};

/**
 * Change a QP's state or attributes. Each transition needs these bits, and allows those in ().
 * RC adds its column to UC's. Every transition to RTS also allows CUR_STATE.
 *
 *                  UD                    UC                              RC
 *   RESET to INIT  PKEY_INDEX PORT QKEY  PKEY_INDEX PORT ACCESS_FLAGS
 *   INIT to INIT   (the same)            (the same)
 *   INIT to RTR    (PKEY_INDEX QKEY)     AV PATH_MTU DEST_QPN RQ_PSN     MAX_DEST_RD_ATOMIC
 *                                        (ACCESS_FLAGS PKEY_INDEX)       MIN_RNR_TIMER
 *   RTR to RTS     SQ_PSN (QKEY)         SQ_PSN (ACCESS_FLAGS)           TIMEOUT RETRY_CNT
 *                                                                        RNR_RETRY MAX_QP_RD_ATOMIC
 *                                                                        (MIN_RNR_TIMER)
 *   RTS to RTS     (QKEY)                (ACCESS_FLAGS)                  (MIN_RNR_TIMER)
 *   RTS to SQD     (EN_SQD_ASYNC_NOTIFY) (EN_SQD_ASYNC_NOTIFY)
 *   SQD to SQD     (PKEY_INDEX QKEY)     (AV ACCESS_FLAGS PKEY_INDEX)    (PORT, and all the above)
 *   SQD to RTS     (QKEY)                (ACCESS_FLAGS)                  (MIN_RNR_TIMER)
 *   SQE to RTS     (QKEY)                (ACCESS_FLAGS)                  never in SQE
 *   any to RESET, and any but RESET to ERR
 *
 * The other types take those of these bits that they have:
 *
 *   XRC initiator  RC's, less MAX_DEST_RD_ATOMIC and MIN_RNR_TIMER, which it allows and ignores
 *   XRC target     RC's, and it allows and ignores RETRY_CNT, RNR_RETRY and MAX_QP_RD_ATOMIC. It
 *                  serves requests from RTR on
 *   RD             QKEY and ACCESS_FLAGS. The rest are its EE contexts'
 *   SRD            UD's, and from RTR to RTS (TIMEOUT RETRY_CNT RNR_RETRY): by default 14, 7 and 7
 *   raw            PORT
 *
 * Until SQD has drained, it can neither go to RTS nor change the path, timeout, retries or READ
 * depths: EBUSY.
 *
 * It does not wait for ARP: a peer that never answers gives RETRY_EXC_ERR on RC's first send, and
 * UC's sends are lost after a second.
 *
 * EINVAL for a bad transition, mask or value, ENETUNREACH if there is no route to the peer,
 * ENOSPC beyond max_neighbours, ENOMEM.
 */
int dpv_modify_qp(struct dpv_qp *qp, const struct dpv_qp_attr *attr, unsigned int mask);

/** Fill in every attribute. sq_psn and rq_psn are the next new PSNs in each direction. */
int dpv_query_qp(struct dpv_qp *qp, struct dpv_qp_attr *attr);

/** Fill in attr with what the QP was made from, its defaults settled. */
int dpv_query_qp_init_attr(struct dpv_qp *qp, struct dpv_qp_init_attr *attr);

/**
 * What a peer must know to connect to a QP. Numbers are in host byte order. Its reserved field is
 * ignored, so it may come from a later release.
 */
struct dpv_endpoint {
	union dpv_gid gid;
	uint32_t qp_num;
	uint32_t psn;                /**< The first PSN that the QP sends. */
	uint32_t path_mtu;           /**< Its largest enum dpv_mtu. 0 means the same as ours. */
	uint32_t max_dest_rd_atomic; /**< Its room for READs and atomics. 0 means 16. */
	uint64_t device_id;          /**< Tells devices with one address apart. 0 means unknown. */
	uint32_t reserved[6];
};

/**
 * Describe a QP for its peer's dpv_connect_qp(). The PSN is random, and new after each RESET. The
 * GID is number 0 until the QP is connected: to use another, put it here and in sgid_index.
 */
int dpv_query_endpoint(struct dpv_qp *qp, struct dpv_endpoint *endpoint);

/**
 * Take a QP from RESET or INIT to RTS, connected to a peer. The peer must do the same, and gets
 * requests only once it has: those that come earlier are dropped and resent.
 *
 * The defaults are the smaller MTU of the two ends, the three REMOTE_ access flags and FLUSH_GLOBAL
 * (from INIT, the flags already set), 16 READs and atomics each way, timeout 14 (67 ms), retry_cnt
 * 7, rnr_retry 7 and min_rnr_timer 6 (80 us). mask names the fields of attr that replace them; attr
 * may be NULL if it is 0, and an ah_attr may leave dgid zero. Replacing PATH_MTU, SQ_PSN or
 * MAX_DEST_RD_ATOMIC changes what dpv_query_endpoint() reports, and the peer must use the new
 * value.
 *
 * Other types take only the bits that dpv_modify_qp() lists for them. On UD, SRD, RD and raw QPs
 * peer must be NULL, and the Q_Key is 0 (from INIT, the one already set) unless mask has QKEY.
 *
 * EADDRINUSE if the peer is another device with our own address, and the errors of dpv_modify_qp().
 */
int dpv_connect_qp(struct dpv_qp *qp, const struct dpv_endpoint *peer,
		   const struct dpv_qp_attr *attr, unsigned int mask);

/* End-to-end contexts */

/**
 * Make an EE context, in RESET. It is one end of a reliable connection that all RD QPs of its
 * domain share, a message at a time and in turn. ENOMEM, ENOSPC beyond max_qp.
 */
struct dpv_eec *dpv_create_eec(struct dpv_rdd *rdd);

/**
 * Destroy an EE context in any state. Then, as when it enters RESET or ERR, sends that use it end
 * in INV_EEC_STATE_ERR or INV_EECN_ERR, and a receive that it has begun to fill in REM_ABORT_ERR.
 */
int dpv_destroy_eec(struct dpv_eec *eec);

/** An EE context's 24-bit number, or 0 for NULL. */
uint32_t dpv_eec_num(const struct dpv_eec *eec);

/** One static sentence on why an EE context is in ERR, or NULL if it is not. */
const char *dpv_eec_error(const struct dpv_eec *eec);

/**
 * dpv_modify_qp() for an EE context. Its states and attributes are an RC QP's, without ACCESS_FLAGS
 * and the two READ depths. dest_qp_num is the number of the peer's context.
 */
int dpv_modify_eec(struct dpv_eec *eec, const struct dpv_qp_attr *attr, unsigned int mask);

/** dpv_query_qp() for an EE context. */
int dpv_query_eec(struct dpv_eec *eec, struct dpv_qp_attr *attr);

/** dpv_query_endpoint() for an EE context, whose number stands in qp_num. */
int dpv_query_eec_endpoint(struct dpv_eec *eec, struct dpv_endpoint *endpoint);

/** dpv_connect_qp() for an EE context. */
int dpv_connect_eec(struct dpv_eec *eec, const struct dpv_endpoint *peer,
		    const struct dpv_qp_attr *attr, unsigned int mask);

/* Multicast */

/** The remote_qpn of every send to a group. */
#define DPV_MULTICAST_QPN 0xffffff

/**
 * Have a UD QP receive a copy of each datagram for a group, this device's own included. The device
 * joins by IGMP or MLD. Attaching twice is the same as once, and a sender need not attach.
 *
 * EINVAL for another type of QP or a GID that is no group, EADDRNOTAVAIL if the device has no
 * address of that IP version, ENOSPC beyond max_mcast_grp, ENOMEM.
 */
int dpv_attach_mcast(struct dpv_qp *qp, const union dpv_gid *gid);

/** Undo dpv_attach_mcast(). EINVAL if the QP is not attached to that group. */
int dpv_detach_mcast(struct dpv_qp *qp, const union dpv_gid *gid);

/* Work requests */

/** A piece of a message, inside the region that lkey names. An empty piece is ignored. */
struct dpv_sge {
	uint64_t addr;
	uint32_t length;
	uint32_t lkey;
};

/**
 * Send queue operations. RC and XRC initiators have them all, and RD all but SEND_WITH_INV. UC has
 * the WRITEs, the two plain SENDs, BIND_MW and LOCAL_INV; SRD the WRITEs, those SENDs and READ; UD
 * those SENDs; and raw QPs SEND. A bind or LOCAL_INV runs once all earlier requests have completed.
 * Our own XRC target has no key to invalidate, so SEND_WITH_INV ends a connection to it.
 */
enum dpv_wr_opcode {
	DPV_WR_RDMA_WRITE = 0,
	DPV_WR_RDMA_WRITE_WITH_IMM = 1, /**< Also completes one of the peer's receives. */
	DPV_WR_SEND = 2,
	DPV_WR_SEND_WITH_IMM = 3,
	DPV_WR_RDMA_READ = 4,
	DPV_WR_ATOMIC_CMP_AND_SWP = 5,
	DPV_WR_ATOMIC_FETCH_AND_ADD = 6,
	DPV_WR_LOCAL_INV = 7, /**< Unbinds the type 2 window that invalidate_rkey names. */
	DPV_WR_BIND_MW = 8,   /**< Binds a type 2 window. */
	/** Also unbinds a type 2 window of the peer's, before its receive completes. */
	DPV_WR_SEND_WITH_INV = 9,
	/** Completes when earlier WRITEs to a range are placed as asked. Counts as a READ does. */
	DPV_WR_FLUSH = 14,
	/** Stores wr.atomic.swap's bytes at once, after earlier WRITEs. Counts as a READ does. */
	DPV_WR_ATOMIC_WRITE = 15,
};

/** Bits of dpv_send_wr.send_flags. */
enum dpv_send_flags {
	/** Start only when all earlier READs and atomics have completed. Not on SRD. */
	DPV_SEND_FENCE = 1 << 0,
	/** Give a completion on success. A failure always gives one. */
	DPV_SEND_SIGNALED = 1 << 1,
	/** Set the solicited event bit, on a SEND or a WRITE with immediate. */
	DPV_SEND_SOLICITED = 1 << 2,
	/** Copy a SEND's or WRITE's data while posting: it needs no key, and is free on return. */
	DPV_SEND_INLINE = 1 << 3,
	/** On a list's first request: if any is refused, post none. bad_wr still names that one. */
	DPV_SEND_ALL_OR_NONE = 1 << 16,
	/**
	 * On a list's first request: the caller will soon poll, so the list may wait until then,
	 * and leave in one burst with those of other QPs.
	 */
	DPV_SEND_MORE = 1 << 17,
};

/** Bits of a FLUSH's type. Each needs its DPV_ACCESS_FLUSH_ flag on the peer's QP and region. */
enum dpv_placement_type {
	DPV_FLUSH_GLOBAL = 1 << 0,
	DPV_FLUSH_PERSISTENT = 1 << 1,
};

/** What a FLUSH covers. */
enum dpv_selectivity_level {
	DPV_FLUSH_RANGE = 0,
	DPV_FLUSH_MR = 1, /**< All of the region that rkey names. */
};

/**
 * A send work request. Its entries add up to at most 2^31 bytes, and to 8 for compare-and-swap and
 * fetch-and-add. LOCAL_INV, BIND_MW, FLUSH and ATOMIC_WRITE take none.
 */
struct dpv_send_wr {
	uint64_t wr_id; /**< Returned in the completion. */
	struct dpv_send_wr *next;
	struct dpv_sge *sg_list;
	int num_sge;
	enum dpv_wr_opcode opcode;
	unsigned int send_flags;
	__extension__ union {
		/** Sent as it lies in memory; by convention in network byte order. */
		uint32_t imm_data;
		uint32_t invalidate_rkey;
	};
	__extension__ struct {
		union {
			struct {
				uint64_t remote_addr;
				uint32_t rkey;
			} rdma;
			/** On a host-order uint64_t, aligned both as named and in memory. */
			struct {
				uint64_t remote_addr;
				uint64_t compare_add;
				uint64_t swap;
				uint32_t rkey;
			} atomic;
			struct {
				uint64_t remote_addr;
				uint32_t rkey;
				uint32_t length;
				uint8_t type;  /**< enum dpv_placement_type */
				uint8_t level; /**< enum dpv_selectivity_level */
			} flush;
			struct {
				struct dpv_mw *mw;
				uint32_t rkey; /**< Its new key. Only the low 8 bits count. */
				struct dpv_mw_bind_info bind_info;
			} bind_mw;
		};
		union {
			/** Where a UD or SRD request goes. Raw IPv6 needs only ah. */
			struct {
				struct dpv_ah *ah;
				uint32_t remote_qpn;
				/** With bit 31 set, the QP's own is sent instead. So too on RD. */
				uint32_t remote_qkey;
			} ud;
			struct {
				uint32_t eec_num; /**< Ours. */
				uint32_t remote_qpn;
				uint32_t remote_qkey;
			} rd;
			struct {
				/** WRITEs, READs and atomics name one too. */
				uint32_t remote_srqn;
			} xrc;
		};
	} wr;
	uint64_t reserved[3];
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
 * Post a list of sends to a QP in RTS or SQD, or in ERR or SQE to have them flushed. A list is much
 * cheaper than single posts. Except on SRD they start and complete in order, and unreliable ones as
 * soon as they leave. The list is free on return; the data buffers are the device's until this
 * request or, but for SRD, a later one completes. Keys and ranges are checked when the request
 * runs, and reported in its completion.
 *
 * On failure the requests before *bad_wr are posted and the rest are not. bad_wr may be NULL.
 * ENOMEM if the queue is full: a request keeps its place until it is done and, if it gives a
 * completion, until that is polled. EINVAL for a wrong state, a malformed request, or a datagram
 * beyond the MTU.
 */
int dpv_post_send(struct dpv_qp *qp, struct dpv_send_wr *wr, struct dpv_send_wr **bad_wr);

/**
 * Post a list of receives to a QP that has no SRQ, in any state but RESET. Each inbound SEND or
 * WRITE with immediate takes the oldest. Buffers need DPV_ACCESS_LOCAL_WRITE, and on UD, SRD and
 * raw IPv6 room for a struct dpv_grh. Unreliable services drop and count a message that finds no
 * receive, or one too short. RD's receives complete in any order, as an SRQ's do. XRC QPs have
 * none. Ownership and errors are as for dpv_post_send().
 */
int dpv_post_recv(struct dpv_qp *qp, struct dpv_recv_wr *wr, struct dpv_recv_wr **bad_wr);

/**
 * dpv_post_recv() for an SRQ. A receive completes on the CQ of the QP that took it, and its place
 * is free from the moment it is taken. One that a UC message breaks off in ends in REM_INV_REQ_ERR,
 * and the QP goes on.
 */
int dpv_post_srq_recv(struct dpv_srq *srq, struct dpv_recv_wr *wr, struct dpv_recv_wr **bad_wr);

/* Asynchronous events */

/** What no completion can report. */
enum dpv_event_type {
	DPV_EVENT_CQ_ERR = 0,        /**< cq overflowed. */
	DPV_EVENT_QP_FATAL = 1,      /**< qp went to ERR because a CQ of its overflowed. */
	DPV_EVENT_QP_REQ_ERR = 2,    /**< qp went to ERR for a request that it could not take. */
	DPV_EVENT_QP_ACCESS_ERR = 3, /**< qp went to ERR for a key, length or limit broken. */
	DPV_EVENT_COMM_EST = 4,      /**< A connected qp got its first request while in RTR. */
	DPV_EVENT_SQ_DRAINED = 5,    /**< qp is in SQD, and no send is in progress. */
	DPV_EVENT_PORT_ACTIVE = 9,
	DPV_EVENT_PORT_ERR = 10, /**< The link went down. */
	DPV_EVENT_SRQ_LIMIT_REACHED = 15,
	DPV_EVENT_QP_LAST_WQE_REACHED = 16, /**< qp is in ERR, and takes no more from its SRQ. */
	DPV_EVENT_GID_CHANGE = 18,   /**< A shared port has brought new addresses or a new MTU. */
	DPV_EVENT_EEC_FATAL = 64,    /**< eec went to ERR by itself. */
	DPV_EVENT_EEC_COMM_EST = 65, /**< eec got its first request while in RTR. */
	DPV_EVENT_EEC_DRAINED = 66,  /**< eec is in SQD, and no message is in progress. */
};

/** An event's name, such as "CQ_ERR", or "UNKNOWN". The string is static. */
const char *dpv_event_type_str(enum dpv_event_type type);

/** An event, and the object that it is about. */
struct dpv_async_event {
	__extension__ union {
		struct dpv_cq *cq;
		struct dpv_qp *qp;
		struct dpv_srq *srq;
		struct dpv_eec *eec;
		int port_num;
	} element;
	enum dpv_event_type event_type;
	uint32_t reserved[13];
};

/** dpv_comp_channel_fd() for a device's events. */
int dpv_async_fd(struct dpv_device *device);

/**
 * Take an event, waiting and failing as dpv_get_cq_event() does. An event that is raised again
 * before it is taken comes once, and destroying an object withdraws its untaken events. Of the
 * port's, the last one taken tells its state.
 */
int dpv_get_async_event(struct dpv_device *device, struct dpv_async_event *event, int timeout_ms);

/* Counters, dumps and captures */

/**
 * A count since its object was made. The strings are static, and names are stable, but their order
 * is not. Each reason to drop a packet has one, whose description starts with "dropped".
 */
struct dpv_counter {
	const char *name; /**< Such as "retransmits" or "rx_bad_icrc". */
	const char *description;
	uint64_t value;
	uint64_t reserved;
};

/**
 * Fill in at most max counters of a device and its port, all read at one instant, and return how
 * many it has. counters may be NULL if max is 0.
 */
int dpv_query_counters(struct dpv_device *device, struct dpv_counter *counters, int max);

/**
 * The same for one worker. They add up to the device's, and worker 0 has what all of them share.
 * EINVAL unless worker is below the device's workers.
 */
int dpv_query_worker_counters(struct dpv_device *device, unsigned int worker,
			      struct dpv_counter *counters, int max);

/**
 * The same for one QP, which has fewer. RESET does not clear them. An RD QP's packets are counted
 * by the EE contexts that carry them.
 */
int dpv_query_qp_counters(struct dpv_qp *qp, struct dpv_counter *counters, int max);

/** dpv_query_qp_counters() for an EE context. */
int dpv_query_eec_counters(struct dpv_eec *eec, struct dpv_counter *counters, int max);

/**
 * Describe a QP for a person, in lines whose form may change: its state, what it waits for or why
 * it failed, its counters and its last 16 protocol events. As snprintf() does, it writes at most
 * size bytes with the terminator, and returns the length of the whole. ENOMEM.
 */
int dpv_dump_qp(struct dpv_qp *qp, char *text, size_t size);

/** dpv_dump_qp() for an EE context. */
int dpv_dump_eec(struct dpv_eec *eec, char *text, size_t size);

/**
 * From now on, write every frame to a file, as the capture field of dpv_device_config does. EBUSY
 * if the device has a capture already or the file is in use, ENOMEM, or open()'s errno.
 */
int dpv_start_capture(struct dpv_device *device, const char *path);

/**
 * End a device's capture, whoever began it. ENOENT if it has none. EIO if the file could not be
 * written in full; the capture has ended all the same.
 */
int dpv_stop_capture(struct dpv_device *device);

#ifdef __cplusplus
}
#endif

#endif /* DPVERBS_VERBS_H */
