/* SPDX-License-Identifier: MIT */
#include "lib/connect/address.h"

#include <stdio.h>

#include "base/gid.h"

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static int fail_form(const char *text)
{
	return fail(
		EINVAL,
		"\"%.100s\" is not an address; write HOST:PORT with a PORT up to 65535, as in node1:7471, 192.0.2.1:7471 or [2001:db8::1]:7471",
		text);
}

static bool is_port(const char *text)
{
	const size_t digits = strspn(text, "0123456789");

	return digits > 0 && digits <= 5 && !text[digits] && strtoul(text, NULL, 10) <= UINT16_MAX;
}

static int split(const char *text, char host[NI_MAXHOST], const char **port, bool *is_ipv6)
{
	const char *colon = strrchr(text, ':'), *start = text;
	size_t length;

	if (!colon || !is_port(colon + 1))
		return fail_form(text);
	length = (size_t)(colon - text);
	*is_ipv6 = length > 2 && text[0] == '[' && colon[-1] == ']';
	if (*is_ipv6) {
		start++;
		length -= 2;
	}
	if (length >= NI_MAXHOST || strcspn(start, *is_ipv6 ? "[]" : "[]:") != length)
		return fail_form(text);

	memcpy(host, start, length);
	host[length] = '\0';
	*port = colon + 1;
	return 0;
}

static int fail_look_up(const char *host, int error)
{
	if (error == EAI_MEMORY)
		return fail_no_memory();
	if (error == EAI_SYSTEM)
		return fail(errno, "cannot look up the host \"%.100s\": %m", host);
	return fail(error == EAI_AGAIN ? EAGAIN : ENXIO,
		    "cannot look up the host \"%.100s\": %s; check the name, or give an IP address",
		    host, gai_strerror(error));
}

static void add_family(struct candidates *candidates, const struct addrinfo *found, int family)
{
	for (; found && candidates->count < MAX_CANDIDATES; found = found->ai_next)
		if (found->ai_family == family)
			memcpy(&candidates->of[candidates->count++], found->ai_addr,
			       found->ai_addrlen);
}

int address_look_up(const char *text, bool local, struct candidates *candidates)
{
	/* No AI_ADDRCONFIG: this process's own addresses say nothing of the daemon's. */
	struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	_cleanup_(freeaddrinfop) struct addrinfo *found = NULL;
	char host[NI_MAXHOST];
	const char *port = NULL;
	bool is_ipv6 = false;
	int r = split(text ?: "", host, &port, &is_ipv6);

	if (r < 0)
		return r;
	if (!*host && !local)
		return fail(EINVAL, "\"%s\" has no host; write HOST:PORT", text);
	if (is_ipv6 || !*host) {
		hints.ai_family = AF_INET6;
		hints.ai_flags |= AI_NUMERICHOST;
	}
	r = getaddrinfo(*host ? host : "::", port, &hints, &found);
	if (r != 0)
		return is_ipv6 ? fail_form(text) : fail_look_up(host, r);

	*candidates = (struct candidates){};
	add_family(candidates, found, AF_INET);
	add_family(candidates, found, AF_INET6);
	return candidates->count > 0 ? 0 : fail_look_up(host, EAI_NONAME);
}

void address_join(char *text, const char *host, uint16_t port)
{
	const bool is_ipv6 = strchr(host, ':');

	(void)snprintf(text, VB_ADDRESS_SIZE, "%s%.64s%s:%u", is_ipv6 ? "[" : "", host,
		       is_ipv6 ? "]" : "", port);
}

void address_format(char *text, const union cm_address *address)
{
	const union ibv_gid gid = cm_address_gid(address);
	char host[INET6_ADDRSTRLEN + sizeof("%4294967295")];
	const size_t length = strlen(gid_format(gid.raw, host));

	/* The zone stays a number, since its name may not be this network namespace's. */
	if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->in6.sin6_addr) &&
	    address->in6.sin6_scope_id)
		(void)snprintf(host + length, sizeof(host) - length, "%%%u",
			       address->in6.sin6_scope_id);
	address_join(text, host, cm_address_port(address));
}
