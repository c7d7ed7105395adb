/* SPDX-License-Identifier: MIT */
/* The checked versions of these calls are inline functions of the same names. */
#undef _FORTIFY_SOURCE

#include "dropin/libc/waits.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/syscalls.h"
#include "dropin/cm/command.h"
#include "dropin/libc/next.h"
#include "lib/verbsd/private.h"

/* Older headers lack this. */
#if !__GLIBC_PREREQ(2, 35)
int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
		 const struct timespec *timeout, const sigset_t *ss);
#endif

#ifndef SYS_epoll_wait
#define SYS_epoll_wait SYS_epoll_pwait
#endif

/* A signal handler reads it, so it must never be allocated at its first use. */
static _Thread_local struct vbi_note note __attribute__((tls_model("initial-exec")));

int note_begin(long number, long first, const void *frame)
{
	note = (struct vbi_note){ (uintptr_t)frame, number, first, clock_now() };
	return 0;
}

void note_end(const int *unused)
{
	(void)unused;
	note.frame = 0;
}

#if VBI_SHARES

static const struct vbi_note *find_note(void)
{
	return &note;
}

/*
 * Each row has a function's type, name, system call, parameters and arguments. The first argument
 * is that of the system call too.
 */
/* clang-format off */
#define WAITS(X)                                                                                   \
	X(int, epoll_wait, SYS_epoll_wait,                                                         \
	  (int epfd, struct epoll_event *events, int maxevents, int timeout),                      \
	  epfd, events, maxevents, timeout)                                                        \
	X(int, epoll_pwait, SYS_epoll_pwait,                                                       \
	  (int epfd, struct epoll_event *events, int maxevents, int timeout, const sigset_t *ss),  \
	  epfd, events, maxevents, timeout, ss)                                                    \
	X(int, epoll_pwait2, CALL_EPOLL_PWAIT2,                                                    \
	  (int epfd, struct epoll_event *events, int maxevents, const struct timespec *timeout,    \
	   const sigset_t *ss),                                                                    \
	  epfd, events, maxevents, timeout, ss)                                                    \
	X(int, sigtimedwait, SYS_rt_sigtimedwait,                                                  \
	  (const sigset_t *set, siginfo_t *info, const struct timespec *timeout),                  \
	  set, info, timeout)                                                                      \
	X(int, semtimedop, SYS_semtimedop,                                                         \
	  (int semid, struct sembuf *sops, size_t nsops, const struct timespec *timeout),          \
	  semid, sops, nsops, timeout)                                                             \
	X(int, accept, SYS_accept,                                                                 \
	  (int fd, __SOCKADDR_ARG addr, socklen_t *addr_len), fd, addr, addr_len)                  \
	X(int, accept4, SYS_accept4,                                                               \
	  (int fd, __SOCKADDR_ARG addr, socklen_t *addr_len, int flags),                           \
	  fd, addr, addr_len, flags)                                                               \
	X(int, connect, SYS_connect,                                                               \
	  (int fd, __CONST_SOCKADDR_ARG addr, socklen_t len), fd, addr, len)                       \
	X(ssize_t, read, SYS_read, (int fd, void *buf, size_t nbytes), fd, buf, nbytes)            \
	X(ssize_t, readv, SYS_readv,                                                               \
	  (int fd, const struct iovec *iovec, int count), fd, iovec, count)                        \
	X(ssize_t, recv, SYS_recvfrom,                                                             \
	  (int fd, void *buf, size_t n, int flags), fd, buf, n, flags)                             \
	X(ssize_t, recvfrom, SYS_recvfrom,                                                         \
	  (int fd, void *buf, size_t n, int flags, __SOCKADDR_ARG addr, socklen_t *addr_len),      \
	  fd, buf, n, flags, addr, addr_len)                                                       \
	X(ssize_t, recvmsg, SYS_recvmsg,                                                           \
	  (int fd, struct msghdr *message, int flags), fd, message, flags)                         \
	X(ssize_t, writev, SYS_writev,                                                             \
	  (int fd, const struct iovec *iovec, int count), fd, iovec, count)                        \
	X(ssize_t, send, SYS_sendto,                                                               \
	  (int fd, const void *buf, size_t n, int flags), fd, buf, n, flags)                       \
	X(ssize_t, sendto, SYS_sendto,                                                             \
	  (int fd, const void *buf, size_t n, int flags, __CONST_SOCKADDR_ARG addr,                \
	   socklen_t addr_len),                                                                    \
	  fd, buf, n, flags, addr, addr_len)                                                       \
	X(ssize_t, sendmsg, SYS_sendmsg,                                                           \
	  (int fd, const struct msghdr *message, int flags), fd, message, flags)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE(type, name, number, parameters, first, ...)                     \
	DEFINE_NEXT(name)                                                      \
                                                                               \
	type name parameters                                                   \
	{                                                                      \
		NOTE_CALL(number, first);                                      \
                                                                               \
		return NEXT(name) ? NEXT(name)(first, __VA_ARGS__) : lacking(); \
	}
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

/* An older C library has no epoll_pwait2(). */
static int lacking(void)
{
	errno = ENOSYS;
	return -1;
}

WAITS(DEFINE)

DEFINE_NEXT(write)

static ssize_t write_noted(int fd, const void *buf, size_t n)
{
	NOTE_CALL(SYS_write, fd);

	return NEXT(write)(fd, buf, n);
}

/* librdmacm's commands are among the writes that fail, so no other write pays for them. */
ssize_t write(int fd, const void *buf, size_t n)
{
	const int error = errno;
	const ssize_t written = write_noted(fd, buf, n);

	return unlikely(written < 0 && errno == EBADF) ? node_write(fd, buf, n, error) : written;
}

__attribute__((constructor)) static void set_up(void)
{
	vbi_use_notes(find_note);
}

#endif
