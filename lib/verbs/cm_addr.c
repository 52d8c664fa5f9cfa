/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses with ports, as text. */
#include <netdb.h>
#include <stdio.h>

#include <dpvtext/number.h>

#include "verbs/cm.h"

static int look_up(const char *name, union dpv_gid *gid)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
	struct addrinfo *found;
	int error = getaddrinfo(name, NULL, &hints, &found);

	if (error)
		return fail(ENOENT, "cannot find the host '%s': %s", name, gai_strerror(error));
	if (found->ai_family == AF_INET)
		*gid = gid_from_ipv4(((struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr);
	else
		memcpy(gid, &((struct sockaddr_in6 *)found->ai_addr)->sin6_addr, sizeof(*gid));
	freeaddrinfo(found);
	return 0;
}

/* Only what no address could be is a name, so that a mistyped address is never looked up. */
static int parse_host(const char *text, size_t length, union dpv_gid *gid)
{
	char host[NI_MAXHOST];

	if (!length)
		return 0;
	snprintf(host, sizeof(host), "%.*s", (int)length, text);
	if (strchr(host, ':') || strspn(host, "0123456789.") == length)
		return gid_parse(host, gid);
	if (length >= sizeof(host) || strpbrk(host, " /@[]"))
		return fail(EINVAL, "'%s' is not an IP address or a host's name", host);
	return look_up(host, gid);
}

static int parse_port(const char *text, uint16_t *port)
{
	uint64_t number;

	if (!read_digits(word_of(text), 10, &number) || number > UINT16_MAX)
		return fail(EINVAL, "'%s' is not a port from 0 to 65535", text);
	*port = number;
	return 0;
}

static int parse_addr(const char *text, uint16_t default_port, struct dpv_cm_addr *addr)
{
	struct dpv_cm_addr parsed = { .port = default_port };
	const char *host = text, *end, *rest;

	if (*text == '[') {
		end = strchrnul(++host, ']');
		rest = end + (*end == ']');
	} else {
		end = strchrnul(text, ':');
		rest = end = *end && strchr(end + 1, ':') ? strchr(text, '\0') : end;
	}
	if (!*text || (host != text && (*end != ']' || end == host)) || (*rest && *rest != ':'))
		return fail(EINVAL,
			    "'%s' is not an address such as 192.0.2.1:7471 or [2001:db8::1]:7471",
			    text);
	if ((*rest && parse_port(rest + 1, &parsed.port)) ||
	    parse_host(host, end - host, &parsed.gid))
		return -errno;
	*addr = parsed;
	return 0;
}

int dpv_cm_parse_addr(const char *text, uint16_t default_port, struct dpv_cm_addr *addr)
{
	char copy[2 * NI_MAXHOST];

	if (MISSING(text) || MISSING(addr))
		return -EINVAL;
	if ((size_t)snprintf(copy, sizeof(copy), "%s", text) >= sizeof(copy))
		return fail(EINVAL, "'%.40s...' is not an IP address or a host's name", text);
	return parse_addr(trim_in_place(copy), default_port, addr);
}

const char *dpv_cm_format_addr(const struct dpv_cm_addr *addr, char text[DPV_CM_ADDR_STRLEN])
{
	if (gid_is_ipv4(&addr->gid))
		snprintf(text, DPV_CM_ADDR_STRLEN, "%s:%u", GID_TEXT(&addr->gid), addr->port);
	else
		snprintf(text, DPV_CM_ADDR_STRLEN, "[%s]:%u", GID_TEXT(&addr->gid), addr->port);
	return text;
}
