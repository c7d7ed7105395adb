/* SPDX-License-Identifier: MIT */
/* A GID as the IP address that it is on RoCE. Each `gid` has 16 bytes. */
#pragma once

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* An IPv4 address is the rest of a GID that starts with ::ffff:0:0/96. */
#define GID_IPV4_OFFSET 12

/* `address` has 4 bytes. */
static inline void gid_from_ipv4(uint8_t *gid, const void *address)
{
	static const uint8_t prefix[GID_IPV4_OFFSET] = { [10] = 0xff, 0xff };

	memcpy(gid, prefix, sizeof(prefix));
	memcpy(gid + GID_IPV4_OFFSET, address, sizeof(struct in_addr));
}

static inline bool gid_is_ipv4(const uint8_t *gid)
{
	struct in6_addr address;

	memcpy(&address, gid, sizeof(address));
	return IN6_IS_ADDR_V4MAPPED(&address);
}

/* 127.0.0.0/8 or ::1. */
static inline bool gid_is_loopback(const uint8_t *gid)
{
	if (gid_is_ipv4(gid))
		return gid[GID_IPV4_OFFSET] == IN_LOOPBACKNET;
	return memcmp(gid, &(struct in6_addr)IN6ADDR_LOOPBACK_INIT, sizeof(struct in6_addr)) == 0;
}

/* :: or 0.0.0.0. */
static inline bool gid_is_wildcard(const uint8_t *gid)
{
	static const uint8_t zeroes[sizeof(struct in6_addr)];
	const size_t start = gid_is_ipv4(gid) ? GID_IPV4_OFFSET : 0;

	return memcmp(gid + start, zeroes, sizeof(zeroes) - start) == 0;
}

/* 169.254.0.0/16 or fe80::/10. */
static inline bool gid_is_link_local(const uint8_t *gid)
{
	if (gid_is_ipv4(gid))
		return gid[GID_IPV4_OFFSET] == 169 && gid[GID_IPV4_OFFSET + 1] == 254;
	return gid[0] == 0xfe && (gid[1] & 0xc0) == 0x80;
}

/* 224.0.0.0/4 or ff00::/8. */
static inline bool gid_is_multicast(const uint8_t *gid)
{
	return gid_is_ipv4(gid) ? gid[GID_IPV4_OFFSET] >> 4 == 0xe : gid[0] == 0xff;
}

/* Returns the address's family: AF_INET, AF_INET6, or AF_UNSPEC if the text is neither. */
static inline int gid_parse(uint8_t *gid, const char *text)
{
	struct in_addr address;

	if (inet_pton(AF_INET6, text, gid) == 1)
		return AF_INET6;
	if (inet_pton(AF_INET, text, &address) != 1)
		return AF_UNSPEC;
	gid_from_ipv4(gid, &address);
	return AF_INET;
}

/* An IPv4 address is written without its prefix. Returns `text`. */
static inline const char *gid_format(const uint8_t *gid, char text[INET6_ADDRSTRLEN])
{
	if (gid_is_ipv4(gid))
		return inet_ntop(AF_INET, gid + GID_IPV4_OFFSET, text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, gid, text, INET6_ADDRSTRLEN);
}
