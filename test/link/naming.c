/* SPDX-License-Identifier: BSD-3-Clause */
/* How ports are named, and what a wrong name is told. */
#include <stdio.h>
#include <stdlib.h>

#include <rte_ethdev.h>

#include "ethdev/devargs.h"
#include "ports.h"

TestSuite(naming, .init = prefer_namespace);

Test(naming, each_slip_gets_its_errno_and_a_remedy)
{
	expect_refusal("nosuch0", NULL, ENODEV, "'ip link'");
	expect_refusal("net_nosuch0", NULL, ENODEV, "DPDK driver for 'net_nosuch0'");
	expect_refusal("net_af_packet0,iface=nosuch0", NULL, ENODEV,
		       "no kernel interface 'nosuch0'");
	expect_refusal("net_af_packet0", NULL, EINVAL, "needs iface=");
	expect_refusal("crypto_null0", NULL, ENODEV, "crypto_null0");
	expect_refusal("", NULL, EINVAL, "no name");
	expect_refusal("net_null0,mtu=9000", NULL, EINVAL, "from 352 to 4200");
	expect_refusal("net_null0,mtu=1x", NULL, EINVAL, "not '1x'");
	expect_refusal("net_memif0,rol=server", NULL, EINVAL, "no argument 'rol'");
	expect_refusal("net_memif0,bsize=8192,bsize=512", NULL, EINVAL, "bsize twice");
	expect_refusal("net_memif0,role", NULL, EINVAL, "value for role");
	expect_refusal("net_memif0,rsize=99", NULL, EINVAL, "Invalid ring size");
	expect_refusal("net_memif0,bsize=64", NULL, EINVAL, "bsize to be a number");
	expect_refusal("net_memif0,zero-copy=yes", NULL, EINVAL, "leave it out");
	link_close(open_port("net_memif0,socket=slips-%d", getpid()));
	cr_assert_eq(rte_eth_dev_count_total(), 0);
}

/* The driver of the device that a user gets for this text. */
static void expect_driver(const char *text, const char *driver, uint32_t link_mtu)
{
	struct dpv_device *device =
		dpv_open_device(&(struct dpv_device_config){ .port = text, .ip = "192.0.2.1" });
	struct dpv_port_attr port;

	cr_assert_not_null(device, "'%s': %s", text, dpv_last_error());
	cr_assert_eq(dpv_query_port(device, &port), 0);
	cr_assert_str_eq(port.driver, driver);
	cr_assert_eq(port.link_mtu, link_mtu, "'%s' has an MTU of %u", text, port.link_mtu);
	cr_assert_eq(dpv_close_device(device), 0);
}

Test(naming, letter_case_and_spaces_are_forgiven, .init = need_namespace)
{
	struct link *link = open_port("net_null_A");

	expect_refusal("NET_NULL_A", NULL, EBUSY, "NET_NULL_A is in use");
	expect_driver("net_null_a", "net_null", MAX_LINK_MTU);
	link_close(link);
	expect_driver(" HOST ", "host", MAX_LINK_MTU);
	expect_driver("Net_Tap0", "net_tap", RTE_ETHER_MTU);
	expect_driver("\tNET_RING0 , MTU = 1000, ", "net_ring", 1000);
	expect_driver("Net_Memif0, role = server, socket=typed, bsize= 2048", "net_memif", 2030);
	shell("ip link add name Wire0 up type veth");
	expect_driver(" Wire0 ", "net_af_packet", RTE_ETHER_MTU);
	expect_refusal("wire0", NULL, ENODEV, "as 'ip link' spells it");
	expect_refusal("net_tap0,IFACE=x", NULL, EINVAL, "no argument 'IFACE'; it takes: iface");
}

Test(naming, a_port_has_one_user_at_a_time)
{
	struct link *link = open_port("net_null0");

	expect_refusal("net_null0", NULL, EBUSY, "another dpverbs device");
	cr_assert(send_one(link, stranger_mac, 0, FRAME_ROOM));
	link_close(link);
	link_close(open_port("net_null0"));
}

Test(naming, a_pci_device_must_exist_and_be_bound)
{
	char folder[] = "/tmp/dpverbs-pci-XXXXXX";

	setenv("SYSFS_PCI_DEVICES", mkdtemp(folder), 1);
	shell("cd $SYSFS_PCI_DEVICES && mkdir 0000:7b:00.0 0000:7b:00.1 && "
	      "ln -s ../drivers/ice 0000:7b:00.0/driver");
	expect_refusal("7b:00.0", NULL, ENODEV, "bound to ice, not vfio-pci");
	expect_refusal("0000:7B:00.1,x=[1,2]", NULL, ENODEV, "--bind=vfio-pci 0000:7b:00.1");
	expect_refusal(" 7B:0.0 , mtu=4200", NULL, ENODEV, "device 0000:7b:00.0 is bound to ice");
	expect_refusal("7b:00", NULL, ENODEV, "a PCI address such as 3b:00.0");
	expect_refusal("0000:7b:00.2", NULL, ENODEV, "no PCI device 0000:7b:00.2");
	shell("rm -r $SYSFS_PCI_DEVICES");
}

Test(naming, our_own_argument_is_kept_from_the_driver)
{
	char text[DEVARGS_MAX_TEXT];
	struct devargs args;

	cr_assert_eq(devargs_parse(&args, "7b:00.0,representor=[0,2],mtu=1500,flag"), 0);
	devargs_remove(&args, "mtu");
	devargs_default(&args, "representor", "9");
	cr_assert_eq(devargs_format(&args, text), 0);
	cr_assert_str_eq(text, "representor=[0,2],flag");
}

Test(naming, a_driver_without_traps_is_taken_at_its_word)
{
	struct link *link = ethdev_open("net_pcap0,tx_pcap=/dev/null", NULL, 1);

	if (!link && errno == ENODEV)
		cr_skip_test("DPDK's net_pcap is not installed");
	cr_assert_not_null(link, "%s", dpv_last_error());
	cr_assert_str_eq(link->info.driver, "net_pcap");
	cr_assert_eq(link->info.mtu, RTE_ETHER_MTU);
	cr_assert(send_one(link, stranger_mac, 0, ETHER_LEN + RTE_ETHER_MTU));
	link_close(link);
	link = open_port("net_pcap0,tx_pcap=/dev/null,mtu=4200");
	cr_assert_eq(link->info.mtu, 4200);
	link_close(link);
}
