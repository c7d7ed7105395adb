/* SPDX-License-Identifier: MIT */
/* One supervisor after another, under a service manager whose part the test plays. */
#include "tests/system/supervisor/restart.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"

static char daemon_path[PATH_MAX];
static int sockets[2];

void start_next(void)
{
	manager_start(daemon_path, "client:admin", sockets, 2);
}

void go_on(void)
{
	start_next();
	await("READY=1");
}

void start_program(const char *program, const char *config)
{
	snprintf(daemon_path, sizeof(daemon_path), "%s", program);
	write_text_file("conf", config);
	sockets[0] = bind_socket(SOCK_SEQPACKET, "socket");
	sockets[1] = bind_socket(SOCK_SEQPACKET, "admin");
	go_on();
}

void start_with_workers(const char *keys)
{
	_cleanup_(freep) char *config =
		format_string("%s[device soft0]\nsoft = full\n", blue_tenant(keys));

	start_program(BUILD_DIRECTORY "/daemon/verbsd", config);
}

void start_with_puppets(const char *keys)
{
	_cleanup_(freep) char *program = stage_copy_daemon();

	start_program(program, blue_tenant(keys));
}

void halt(int signal)
{
	operator_leave();
	ck_assert_int_eq(kill(daemon_pid, signal), 0);
	ck_assert_int_eq(manager_reap(), signal == SIGKILL ? SIGKILL : 0);
}

void restart(int signal)
{
	halt(signal);
	go_on();
}

void assert_log_has(const char *part)
{
	_cleanup_(freep) char *log = read_text_file("verbsd.log");

	assert_contains(log, part);
}

int main(void)
{
	Suite *suite = suite_create("restart");

	add_handover_tests(suite);
	add_held_tests(suite);
	add_instant_tests(suite);
	return tap_run(suite);
}
