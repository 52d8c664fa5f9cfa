/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Storage over queue pairs: a controller that exports images as SCSI logical units, and the host
 * that uses them. Link with dpverbs-disk.
 *
 * The rules at the top of verbs.h hold here too. Both ends work on threads of the library's, so
 * their device must not have DPV_DEVICE_SINGLE_THREADED, and must outlive them.
 */
#ifndef DPVERBS_DISK_H
#define DPVERBS_DISK_H

#include <sys/uio.h>

#include <dpverbs/cm.h>

#ifdef __cplusplus
extern "C" {
#endif

struct dpv_disk;
struct dpv_disk_controller;

/** Where a controller listens by custom, in DPV_CM_PS_TCP. */
#define DPV_DISK_PORT 7480
/** The bytes in a logical block. */
#define DPV_DISK_BLOCK_SIZE 512
/** The most bytes that one request moves. */
#define DPV_DISK_MAX_TRANSFER (32U << 20)
/** The most buffers in one request. */
#define DPV_DISK_MAX_BUFFERS 8
/** The most requests that a host has outstanding. */
#define DPV_DISK_MAX_DEPTH 128
/** The most logical units behind one controller. */
#define DPV_DISK_MAX_UNITS 256

/**
 * Hears of what no call can report, such as a lost connection, in one sentence. It must not wait,
 * or call any function of this header.
 */
typedef void dpv_disk_notice(void *context, const char *sentence);

/* The host */

/** How to attach to a controller. */
struct dpv_disk_attr {
	/** The most commands at the controller, and the most submitted. The default is 32. */
	uint32_t depth;
	/** How long requests wait for a controller that has gone. The default is 60 s. */
	uint32_t timeout_ms;
	dpv_disk_notice *notice;
	void *context; /**< For notice. */
	uint32_t reserved[16];
};

/**
 * Attach to a controller, and so to all its units. It waits until both connections are up. attr
 * may be NULL. Whenever they fail, the host connects again and resends what was outstanding.
 *
 * ECONNREFUSED if no controller listens there, EACCES if it does not allow our address, EUSERS if
 * it has all the hosts that it takes, EPROTONOSUPPORT if it speaks another protocol or version,
 * EDEADLK from a callback, EINVAL, ENOMEM, and the other errors of dpv_cm_connect().
 */
struct dpv_disk *dpv_disk_open(struct dpv_device *device, const struct dpv_cm_addr *controller,
			       const struct dpv_disk_attr *attr);

/**
 * Detach, without a flush. Requests still outstanding end with ECANCELED before it returns, and
 * may or may not have been carried out. No other thread may be in a call on the disk. EDEADLK from
 * a callback.
 */
int dpv_disk_close(struct dpv_disk *disk);

/** A host's state, and its counts since it was opened. */
struct dpv_disk_info {
	uint32_t connected; /**< 1 or 0. */
	uint32_t depth;
	uint32_t units;       /**< Numbered from 0. As of the latest connection. */
	uint32_t outstanding; /**< Requests submitted whose callbacks have not begun. */
	uint64_t reconnects;
	uint64_t resent; /**< Commands sent again after a reconnection. */
	uint64_t reserved[12];
};

/** Fill in info. */
int dpv_disk_query(struct dpv_disk *disk, struct dpv_disk_info *info);

/** A logical unit. */
struct dpv_disk_unit {
	uint64_t size;      /**< In bytes. */
	uint32_t read_only; /**< 1 or 0. */
	uint32_t reserved[13];
};

/** Ask the controller about a unit. It waits and fails as dpv_disk_execute() does. */
int dpv_disk_query_unit(struct dpv_disk *disk, uint32_t lun, struct dpv_disk_unit *unit);

/** What a request does. */
enum dpv_disk_op {
	DPV_DISK_READ = 0,     /**< Fill the buffers from offset. */
	DPV_DISK_WRITE = 1,    /**< Store the buffers at offset. */
	DPV_DISK_FLUSH = 2,    /**< Make durable every write to the unit that has completed. */
	DPV_DISK_UNMAP = 3,    /**< Free length bytes at offset. Their content is then undefined. */
	DPV_DISK_SCSI_IN = 4,  /**< Run cdb, which may fill the buffers, if there are any. */
	DPV_DISK_SCSI_OUT = 5, /**< Run cdb, which may read the buffers. */
};

/** Bits of dpv_disk_request.flags. */
enum dpv_disk_request_flags {
	DPV_DISK_FUA = 1 << 0, /**< A WRITE completes only once it is durable. */
};

/** How a request ended. */
struct dpv_disk_result {
	/**
	 * 0, or a negative errno:
	 *   EIO        the backing file failed or is full; or, of a FLUSH, earlier writes may have
	 *              been lost to a failed sync or a restart of the controller's machine
	 *   ERANGE     a block is beyond the unit's end
	 *   EROFS      the unit is read-only
	 *   ENXIO      there is no such unit
	 *   EINVAL     the controller does not take that CDB, or it does not suit the buffers
	 *   ESTALE     the controller came back with a unit that is another file, or resized
	 *   ETIMEDOUT  the controller stayed away for timeout_ms
	 *   ECANCELED  the disk was closed
	 * After a failure, the buffers of a read and the blocks of a write are undefined.
	 */
	int error;
	uint32_t transferred; /**< Bytes, on success. */
	uint8_t scsi_status;  /**< 0 for GOOD, 2 for CHECK CONDITION. */
	uint8_t sense_length;
	uint8_t read_only; /**< 1 if the unit said that it is. */
	uint8_t reserved0;
	uint8_t sense[32]; /**< In fixed format. */
	uint32_t reserved[5];
};

/**
 * Ends a request, on a thread of the library's or in dpv_disk_close(). A disk's callbacks run one
 * at a time. The request's place is free by then, so it may submit another; but it must not wait.
 */
typedef void dpv_disk_callback(void *context, const struct dpv_disk_result *result);

/** A request. Offsets, lengths and the sum of a READ's or WRITE's buffers are whole blocks. */
struct dpv_disk_request {
	enum dpv_disk_op op;
	uint32_t lun;
	uint64_t offset;
	uint64_t length; /**< Of an UNMAP: less than 2 TiB. Otherwise 0. */
	/**
	 * Any memory. Each buffer is registered for this request alone, with the one right that it
	 * needs. That takes no system call inside memory from dpv_alloc_mr() on the same device.
	 */
	const struct iovec *iov;
	uint32_t iov_count;
	uint32_t flags;
	uint8_t cdb[16];
	dpv_disk_callback *done; /**< May be NULL. */
	void *context;
	uint64_t reserved[4];
};

/**
 * Start a request, without waiting. Its buffers are the disk's until its callback. Requests that
 * are outstanding together run in any order.
 *
 * EAGAIN if depth are outstanding, ENOTCONN if the controller has been away for timeout_ms or the
 * disk is closing, ESTALE while it has other files, EINVAL for a malformed request, and the errors
 * of dpv_reg_mr().
 */
int dpv_disk_submit(struct dpv_disk *disk, const struct dpv_disk_request *request);

/**
 * Carry out a request, and wait for its end. It takes no place of dpv_disk_submit()'s. Its done and
 * context are ignored, and result may be NULL. Returns the result's error, or one of
 * dpv_disk_submit() but EAGAIN, or EDEADLK from a callback. No callback of the device's may call
 * it.
 */
int dpv_disk_execute(struct dpv_disk *disk, const struct dpv_disk_request *request,
		     struct dpv_disk_result *result);

/* The controller */

/** How a controller reaches its files. */
enum dpv_disk_io {
	DPV_DISK_IO_DEFAULT = 0, /**< io_uring, or threads where it is forbidden. */
	DPV_DISK_IO_URING = 1,
	DPV_DISK_IO_THREADS = 2,
};

/** Bits of dpv_disk_controller_attr.flags. */
enum dpv_disk_controller_flags {
	DPV_DISK_SERVE_READ_ONLY = 1 << 0,
};

/** What to export, and to whom. */
struct dpv_disk_controller_attr {
	/** Raw images or block devices, each a whole number of blocks: units 0 onwards. */
	const char *const *files;
	uint32_t file_count;
	uint32_t flags;
	struct dpv_cm_addr address; /**< Port 0 picks a free one. */
	/** The hosts to serve, "192.0.2.0/24,2001:db8::1": up to 64 subnets. NULL is everyone. */
	const char *allow;
	/**
	 * The bytes in each RDMA operation of a request beyond 16 KiB: whole blocks, from 4 KiB to
	 * 1 MiB. The default is 64 KiB.
	 */
	uint32_t piece_size;
	uint32_t max_hosts; /**< Up to 256. The default is 64. */
	enum dpv_disk_io io;
	uint32_t reserved0;
	dpv_disk_notice *notice;
	void *context; /**< For notice. */
	uint32_t reserved[16];
};

/**
 * Start serving. Each file is locked with flock(), shared if read-only, so that the last writes of
 * an earlier controller cannot land among ours. It waits up to 3 s for that lock.
 *
 * EBUSY if a file stays locked or a block device to be written is mounted, EINVAL for a bad field
 * or a file that cannot be a unit, the errno of open(), that of io_uring if it was asked for,
 * ENOMEM, and the errors of dpv_cm_listen().
 */
struct dpv_disk_controller *dpv_disk_serve(struct dpv_device *device,
					   const struct dpv_disk_controller_attr *attr);

/**
 * Disconnect the hosts, wait for I/O under way, sync the files and close them. EIO if a sync fails
 * now or has before; the controller is gone all the same. EDEADLK from a callback.
 */
int dpv_disk_controller_close(struct dpv_disk_controller *controller);

/** A controller's state, and its counts since it started. */
struct dpv_disk_controller_info {
	struct dpv_cm_addr address;
	enum dpv_disk_io io; /**< The one in use. */
	uint32_t hosts;
	uint32_t piece_size;
	uint32_t reserved0;
	uint64_t commands; /**< Answered. */
	uint64_t failed_commands;
	uint64_t bytes_read;
	uint64_t bytes_written;
	uint64_t pieces; /**< Moved by RDMA. */
	uint64_t syncs;
	uint64_t refused; /**< Requests to attach that were turned away. */
	uint64_t reserved[9];
};

/** Fill in info. */
int dpv_disk_controller_query(struct dpv_disk_controller *controller,
			      struct dpv_disk_controller_info *info);

#ifdef __cplusplus
}
#endif

#endif /* DPVERBS_DISK_H */
