/* SPDX-License-Identifier: MIT */
/* What a confined process cannot do, though it could before. The test makes every target. */
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/io_uring.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "daemon/worker/confine/confine.h"
#include "tests/harness/scratch.h"
#include "tests/harness/tap.h"
#include "tests/system/confine/trial.h"

#define TIMEOUT_SECONDS 60
/* It is ignored unless a process asks for it. */
#define HARMLESS SIGURG
#define SCRAP "x"

static struct {
	char *directory;
	pid_t process;
	char process_status[32];
	int terminal, segment;
	struct sockaddr_un listener, mailbox, abstract_mailbox;
	struct sockaddr_nl netlink;
	struct sockaddr_in tcp, udp;
} target;

/* Sockets such as a client could pass to its worker. */
static struct {
	int stream, datagram, tcp, udp;
} passed;

static int bound_socket(int type, int protocol, void *address, socklen_t size)
{
	const int fd = socket(((struct sockaddr *)address)->sa_family, type, protocol);

	ck_assert_int_eq(bind(fd, address, size), 0);
	ck_assert_int_eq(getsockname(fd, address, &size), 0);
	if (type == SOCK_STREAM)
		ck_assert_int_eq(listen(fd, 4), 0);
	return fd;
}

static void make_sockets(void)
{
	target.listener = (struct sockaddr_un){ AF_UNIX, "listener" };
	target.mailbox = (struct sockaddr_un){ AF_UNIX, "mailbox" };
	target.abstract_mailbox = (struct sockaddr_un){ AF_UNIX };
	snprintf(target.abstract_mailbox.sun_path + 1, 100, "%s", target.directory);
	target.netlink = (struct sockaddr_nl){ AF_NETLINK };
	target.tcp = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	target.udp = target.tcp;

	bound_socket(SOCK_STREAM, 0, &target.listener, sizeof(target.listener));
	bound_socket(SOCK_DGRAM, 0, &target.mailbox, sizeof(target.mailbox));
	bound_socket(SOCK_DGRAM, 0, &target.abstract_mailbox, sizeof(target.abstract_mailbox));
	bound_socket(SOCK_RAW, NETLINK_ROUTE, &target.netlink, sizeof(target.netlink));
	bound_socket(SOCK_STREAM, 0, &target.tcp, sizeof(target.tcp));
	bound_socket(SOCK_DGRAM, 0, &target.udp, sizeof(target.udp));

	passed.stream = socket(AF_UNIX, SOCK_STREAM, 0);
	passed.datagram = socket(AF_UNIX, SOCK_DGRAM, 0);
	passed.tcp = socket(AF_INET, SOCK_STREAM, 0);
	passed.udp = socket(AF_INET, SOCK_DGRAM, 0);
}

static void make_process(void)
{
	int ready[2];

	ck_assert_int_eq(pipe(ready), 0);
	target.process = fork();
	if (target.process == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_PTRACER, getppid());
		close(ready[1]);
		for (;;)
			pause();
	}
	ck_assert_int_gt(target.process, 0);
	close(ready[1]);
	ck_assert_int_eq(read(ready[0], &(char){ 0 }, 1), 0);
	snprintf(target.process_status, sizeof(target.process_status), "/proc/%d/status",
		 target.process);
}

static void set_up(void)
{
	target.directory = scratch_create("confine");
	ck_assert_int_eq(chdir(target.directory), 0);
	write_text_file("file", "text\n");
	write_text_file("program", "#!/bin/sh\n");
	ck_assert_int_eq(chmod("program", 0700), 0);
	target.terminal = posix_openpt(O_RDWR | O_NOCTTY);

	/* Attached and removed, it lasts until the test ends. */
	target.segment = shmget(IPC_PRIVATE, 1, 0600);
	shmat(target.segment, NULL, 0);
	shmctl(target.segment, IPC_RMID, NULL);

	make_process();
	make_sockets();
}

static void tear_down(void)
{
	ck_assert_int_eq(kill(target.process, SIGKILL), 0);
	ck_assert_int_eq(waitpid(target.process, NULL, 0), target.process);
	free(target.directory);
}

static long send_to(int fd, void *address, socklen_t size, int flags)
{
	struct iovec data = { (char *)SCRAP, 1 };

	return sendmsg(fd, &(struct msghdr){ address, size, &data, 1 }, flags);
}

static long fork_and_end(void)
{
	const pid_t child = fork();

	if (child == 0)
		_exit(0);
	return child;
}

static long pin(pid_t process)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return -1;
	return sched_setaffinity(process, sizeof(cpus), &cpus);
}

static long stretch(void)
{
	void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	return syscall(SYS_mremap, page, 1, MIB, MREMAP_MAYMOVE);
}

#define ADDRESS(name) (void *)&target.name, sizeof(target.name)
#define QUEUED_SIGNAL (&(siginfo_t){ .si_signo = HARMLESS, .si_code = SI_QUEUE })
#define OWN_BYTE (&(struct iovec){ &target, 1 })

/* What an attempt needs, besides a version of Landlock. */
enum {
	/* Containers, distributions and a lack of privilege forbid it to everyone. */
	HOST = 1 << 8,
	NO_SANITIZER = 1 << 9,
	LANDLOCK_MASK = HOST - 1,
};

/* A name, the errno when confined, what it needs, and the call. ENOSYS is the filter's answer. */
/* clang-format off */
#define DENIED(X) \
	X(read_a_file, EACCES, 1, open("file", O_RDONLY)) \
	X(write_a_file, EACCES, 1, open("file", O_WRONLY)) \
	X(list_a_directory, EACCES, 1, open(".", O_RDONLY | O_DIRECTORY)) \
	X(read_proc_of_another, EACCES, 1 | NO_SANITIZER, open(target.process_status, O_RDONLY)) \
	X(open_a_path, ENOSYS, 0, open("file", O_PATH)) \
	X(create_a_file, ENOSYS, 0, open("new", O_WRONLY | O_CREAT, 0600)) \
	X(truncate_by_opening, ENOSYS, 0, open("file", O_RDONLY | O_TRUNC)) \
	X(truncate_a_file, ENOSYS, 0, truncate("file", 0)) \
	X(remove_a_file, ENOSYS, 0, unlink("file")) \
	X(rename_a_file, ENOSYS, 0, rename("file", "new")) \
	X(change_a_mode, ENOSYS, 0, chmod("file", 0400)) \
	X(change_an_owner, ENOSYS, 0, chown("file", geteuid(), getegid())) \
	X(change_a_time, ENOSYS, 0, utimensat(AT_FDCWD, "file", NULL, 0)) \
	X(make_a_unix_socket, ENOSYS, 0, socket(AF_UNIX, SOCK_DGRAM, 0)) \
	X(make_a_socket_pair, ENOSYS, 0, socketpair(AF_UNIX, SOCK_DGRAM, 0, (int[2]){ 0 })) \
	X(make_an_ip_socket, ENOSYS, 0, socket(AF_INET, SOCK_DGRAM, 0)) \
	X(make_other_netlink, ENOSYS, HOST, socket(AF_NETLINK, SOCK_RAW, NETLINK_USERSOCK)) \
	X(connect_a_socket, ENOSYS, 0, connect(passed.stream, ADDRESS(listener))) \
	X(connect_by_sending, ENOSYS, HOST, send_to(passed.tcp, ADDRESS(tcp), MSG_FASTOPEN)) \
	X(bind_a_socket, ENOSYS, 0, bind(passed.stream, (void *)&(struct sockaddr_un){ AF_UNIX, "new" }, \
					 sizeof(struct sockaddr_un))) \
	X(sendto_a_name, ENOSYS, 0, sendto(passed.datagram, SCRAP, 1, 0, ADDRESS(mailbox))) \
	X(sendmsg_to_a_path, EACCES, 9, send_to(passed.datagram, ADDRESS(mailbox), 0)) \
	X(sendmsg_to_an_abstract_name, EPERM, 6, send_to(passed.datagram, ADDRESS(abstract_mailbox), 0)) \
	X(sendmsg_by_udp, EACCES, 10, send_to(passed.udp, ADDRESS(udp), 0)) \
	X(reach_another_by_netlink, EPERM, HOST, \
	  send_to(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), ADDRESS(netlink), 0)) \
	X(execute, ENOSYS, HOST, execl("program", "program", NULL)) \
	X(execute_at, ENOSYS, HOST, syscall(SYS_execveat, AT_FDCWD, "program", \
					    (const char *[]){ "program", NULL }, environ, 0)) \
	X(fork_a_process, ENOSYS, 0, fork_and_end()) \
	X(signal_by_kill, ENOSYS, 0, kill(target.process, HARMLESS)) \
	X(signal_by_tkill, ENOSYS, 0, syscall(SYS_tkill, target.process, HARMLESS)) \
	X(signal_by_tgkill, ENOSYS, 0, tgkill(target.process, target.process, HARMLESS)) \
	X(signal_by_sigqueue, ENOSYS, 0, syscall(SYS_rt_sigqueueinfo, target.process, HARMLESS, QUEUED_SIGNAL)) \
	X(signal_by_tgsigqueue, ENOSYS, 0, \
	  syscall(SYS_rt_tgsigqueueinfo, target.process, target.process, HARMLESS, QUEUED_SIGNAL)) \
	X(signal_by_f_setown, ENOSYS, 0, fcntl(passed.stream, F_SETOWN, target.process)) \
	X(signal_by_f_setown_ex, ENOSYS, 0, \
	  fcntl(passed.stream, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_PID, target.process })) \
	X(signal_by_fiosetown, ENOSYS, 0, ioctl(passed.stream, FIOSETOWN, &target.process)) \
	X(signal_by_o_async, ENOSYS, 0, fcntl(passed.stream, F_SETFL, O_ASYNC)) \
	X(open_a_pidfd, ENOSYS, 0, syscall(SYS_pidfd_open, target.process, 0)) \
	X(trace_another, ENOSYS, HOST | NO_SANITIZER, ptrace(PTRACE_SEIZE, target.process, 0, 0)) \
	X(become_dumpable, ENOSYS, NO_SANITIZER, prctl(PR_SET_DUMPABLE, 1)) \
	X(read_memory_of_another, ENOSYS, HOST, process_vm_readv(target.process, OWN_BYTE, 1, OWN_BYTE, 1, 0)) \
	X(write_memory_of_another, ENOSYS, HOST, process_vm_writev(target.process, OWN_BYTE, 1, OWN_BYTE, 1, 0)) \
	X(attach_shared_memory, ENOSYS, 0, (intptr_t)shmat(target.segment, NULL, 0) == -1 ? -1 : 0) \
	X(stretch_a_mapping, ENOSYS, 0, stretch()) \
	X(limit_itself, ENOSYS, 0, setrlimit(RLIMIT_CORE, &(struct rlimit){})) \
	X(limit_another, ENOSYS, 0, prlimit(target.process, RLIMIT_CORE, &(struct rlimit){}, NULL)) \
	X(pin_another, ENOSYS, 0, pin(target.process)) \
	X(renice_another, ENOSYS, 0, setpriority(PRIO_PROCESS, (id_t)target.process, 19)) \
	X(resize_a_terminal, ENOSYS, HOST, ioctl(target.terminal, TIOCSWINSZ, &(struct winsize){ 1, 1 })) \
	X(use_io_uring, ENOSYS, HOST, syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){})) \
	X(make_a_namespace, ENOSYS, HOST, unshare(CLONE_NEWUSER))

#define AS_FUNCTION(name, error, needs, call) static long name(void) { return call; }
#define AS_ROW(name, error, needs, call) { #name, name, error, needs },
/* clang-format on */

DENIED(AS_FUNCTION)

static const struct denial {
	const char *name;
	attempt_fn *attempt;
	int error, needs;
} denials[] = { DENIED(AS_ROW) };

START_TEST(is_denied)
{
	const struct denial *denial = &denials[_i];
	int confined, control;

	need_landlock(denial->needs & LANDLOCK_MASK);
	if (CONFINE_ADMITS_SANITIZER && (denial->needs & NO_SANITIZER))
		tap_skip("a build with a sanitizer allows this, for the sanitizer's own use");

	/* In this order, because the control changes the target. */
	confined = try_confined(denial->attempt, NULL);
	control = try_unconfined(denial->attempt);
	if (control > 0 && (denial->needs & HOST))
		tap_skip("it fails here even unconfined: %s", strerror(control));
	ck_assert_int_eq(control, 0);
	ck_assert_int_eq(confined, denial->error);
}
END_TEST

static long call_abort(void)
{
	abort();
}

static void *pin_thread(void *result)
{
	*(long *)result = pin(0);
	return NULL;
}

static long run_pinned_thread(void)
{
	pthread_t thread;
	long result;

	errno = pthread_create(&thread, NULL, pin_thread, &result);
	if (errno != 0)
		return -1;
	pthread_join(thread, NULL);
	errno = EPERM;
	return result;
}

/* As libibverbs does on its way to a neighbour. */
static long find_interface(void)
{
	struct ifaddrs *list;

	if (getifaddrs(&list) < 0)
		return -1;
	freeifaddrs(list);
	errno = ENODEV;
	return if_nametoindex("lo") == 1 ? 0 : -1;
}

START_TEST(what_a_worker_needs_still_works)
{
	ck_assert_int_eq(try_confined(call_abort, NULL), -SIGABRT);
	ck_assert_int_eq(try_confined(run_pinned_thread, NULL), 0);
	ck_assert_int_eq(try_confined(find_interface, NULL), 0);
}
END_TEST

static TCase *add_case(Suite *suite, const char *name)
{
	TCase *tcase = tcase_create(name);

	tcase_set_timeout(tcase, TIMEOUT_SECONDS);
	suite_add_tcase(suite, tcase);
	return tcase;
}

int main(void)
{
	Suite *suite = suite_create("confinement");

	for (int i = 0; i < (int)ARRAY_SIZE(denials); i++) {
		TCase *tcase = add_case(suite, denials[i].name);

		tcase_add_checked_fixture(tcase, set_up, tear_down);
		tcase_add_loop_test(tcase, is_denied, i, i + 1);
	}
	tcase_add_test(add_case(suite, "allowed"), what_a_worker_needs_still_works);
	return tap_run(suite);
}
