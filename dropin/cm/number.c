/* SPDX-License-Identifier: MIT */
#include "dropin/cm/number.h"

#include <errno.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/lock.h"
#include "proto/node.h"

/* The value of an attribute among those from `at` to `end`, or 0. */
static uint64_t find_attribute(const char *at, const char *end, uint16_t type)
{
	struct nlattr attribute;
	uint64_t value = 0;

	for (; end - at >= (ptrdiff_t)(sizeof(attribute) + sizeof(value));
	     at += NLA_ALIGN(attribute.nla_len)) {
		memcpy(&attribute, at, sizeof(attribute));
		if (attribute.nla_type == type)
			memcpy(&value, at + sizeof(attribute), sizeof(value));
		if (value || attribute.nla_len < sizeof(attribute))
			break;
	}
	return value;
}

/* In the kernel's encoding, or 0. The kernel has answered by the time that send() returns. */
static uint64_t ask_kernel(void)
{
	const struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		char name[NLA_ALIGN(sizeof(NODE_CM))];
	} request = {
		{ .nlmsg_len = sizeof(request),
		  .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV),
		  .nlmsg_flags = NLM_F_REQUEST },
		{ sizeof(struct nlattr) + sizeof(NODE_CM), RDMA_NLDEV_ATTR_CHARDEV_TYPE },
		NODE_CM,
	};
	_cleanup_(closep) int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
	struct {
		struct nlmsghdr header;
		char attributes[512];
	} reply;
	ssize_t size;

	if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0)
		return 0;
	size = recv(fd, &reply, sizeof(reply), MSG_DONTWAIT);
	if (size < (ssize_t)sizeof(reply.header) ||
	    reply.header.nlmsg_type != request.header.nlmsg_type)
		return 0;
	return find_attribute(reply.attributes, (char *)&reply + size, RDMA_NLDEV_ATTR_CHARDEV);
}

dev_t node_number(void)
{
	static _Atomic dev_t known;

	if (!known) {
		SHIELD();
		const int error = errno;
		const uint64_t code = ask_kernel();

		known = code ? makedev(code >> 8 & 0xfff, (code & 0xff) | (code >> 12 & 0xfff00))
			     : makedev(NODE_MAJOR, NODE_MINOR);
		errno = error;
	}
	return known;
}
