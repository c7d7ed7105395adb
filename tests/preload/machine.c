/* SPDX-License-Identifier: MIT */
/* What a program reads of its devices in /sys and /dev. machine.sh has other programs' ways. */
#include <dirent.h>
#include <dlfcn.h>
#include <endian.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <net/if.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "tests/preload/rig.h"

#define CLASS "/sys/class/infiniband"
#define SOFT CLASS "/soft0"
#define STATE SOFT "/ports/1/state"
#define ACTIVE "4: ACTIVE\n"
#define ADAPTER "/sys/devices/virtual/infiniband_soft/soft0/adapter"

/* Each of these results is valid until the next call of the same function. */

static const char *read_all(int fd)
{
	static char text[256];
	ssize_t length;

	ck_assert_int_ge(fd, 0);
	length = read(fd, text, sizeof(text) - 1);
	ck_assert_int_ge(length, 0);
	text[length] = '\0';
	expect_zero(close(fd));
	return text;
}

static _printf_(1, 2) const char *text_of(const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int fd;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	ck_assert_msg(fd >= 0, "%s: %m", path);
	return read_all(fd);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static const char *names_in(const char *path)
{
	static char names[1024];
	struct dirent **list;
	const int count = scandir(path, &list, is_visible, alphasort);
	char *end = names;

	ck_assert_msg(count >= 0, "%s: %m", path);
	*end = '\0';
	for (int i = 0; i < count; i++) {
		end = stpcpy(stpcpy(end, i ? " " : ""), list[i]->d_name);
		free(list[i]);
	}
	free(list);
	return names;
}

static const char *in_groups(const void *value, size_t size)
{
	static char text[64];
	const uint8_t *bytes = value;

	for (size_t i = 0; i < size; i += 2)
		sprintf(text + i / 2 * 5, "%02x%02x%c", bytes[i], bytes[i + 1],
			i + 2 < size ? ':' : '\n');
	return text;
}

static void expect_unreadable(const char *port, const char *table, int index)
{
	char path[PATH_MAX];
	_cleanup_(closep) int fd = -1;

	snprintf(path, sizeof(path), "%s/gid_attrs/%s/%d", port, table, index);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	ck_assert_int_ge(fd, 0);
	expect_failure(read(fd, path, sizeof(path)), -1, EINVAL, NULL);
}

static void expect_gid(struct ibv_context *context, const char *port, int index)
{
	struct ibv_gid_entry entry = {};
	const int error = ibv_query_gid_ex(context, 1, (uint32_t)index, &entry, 0);
	char name[IF_NAMESIZE], line[IF_NAMESIZE + 1];

	ck_assert_str_eq(text_of("%s/gids/%d", port, index), in_groups(&entry.gid, 16));
	if (error) {
		ck_assert_int_eq(error, ENODATA);
		expect_unreadable(port, "types", index);
	} else {
		ck_assert_str_eq(text_of("%s/gid_attrs/types/%d", port, index),
				 entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2\n"
									: "IB/RoCE v1\n");
	}
	if (!entry.ndev_ifindex) {
		expect_unreadable(port, "ndevs", index);
		return;
	}
	ck_assert_ptr_nonnull(if_indextoname(entry.ndev_ifindex, name));
	snprintf(line, sizeof(line), "%s\n", name);
	ck_assert_str_eq(text_of("%s/gid_attrs/ndevs/%d", port, index), line);
}

static void expect_agreement(struct ibv_context *context)
{
	const struct ibv_device *device = context->device;
	char port[sizeof(device->ibdev_path) + 16], text[PATH_MAX];
	struct ibv_port_attr port_attr;
	struct ibv_device_attr attr;
	struct stat status;
	__be16 pkey;

	expect_zero(ibv_query_device(context, &attr));
	ck_assert_str_eq(text_of("%s/node_guid", device->ibdev_path),
			 in_groups(&attr.node_guid, 8));
	ck_assert_str_eq(text_of("%s/sys_image_guid", device->ibdev_path),
			 in_groups(&attr.sys_image_guid, 8));
	snprintf(text, sizeof(text), "%s\n", device->name);
	ck_assert_str_eq(text_of("%s/ibdev", device->dev_path), text);

	snprintf(text, sizeof(text), "/dev/infiniband/%s", device->dev_name);
	expect_zero(stat(text, &status));
	ck_assert(S_ISCHR(status.st_mode));
	expect_zero(access(text, R_OK | W_OK));
	snprintf(text, sizeof(text), "%u:%u\n", major(status.st_rdev), minor(status.st_rdev));
	ck_assert_str_eq(text_of("%s/dev", device->dev_path), text);

	snprintf(port, sizeof(port), "%s/ports/1", device->ibdev_path);
	expect_zero(ibv_query_port(context, 1, &port_attr));
	ck_assert_int_eq(strtol(text_of("%s/state", port), NULL, 10), port_attr.state);
	ck_assert_int_eq(strtol(text_of("%s/phys_state", port), NULL, 10), port_attr.phys_state);
	ck_assert_int_eq(strtol(text_of("%s/cap_mask", port), NULL, 16), port_attr.port_cap_flags);
	ck_assert_str_eq(text_of("%s/link_layer", port), "Ethernet\n");
	expect_zero(ibv_query_pkey(context, 1, 0, &pkey));
	ck_assert_int_eq(strtol(text_of("%s/pkeys/0", port), NULL, 16), be16toh(pkey));

	for (int i = 0; i < MIN(port_attr.gid_tbl_len, 6); i++)
		expect_gid(context, port, i);
	snprintf(text, sizeof(text), "%s/gids/%d", port, port_attr.gid_tbl_len - 1);
	expect_zero(access(text, R_OK));
	snprintf(text, sizeof(text), "%s/gids/%d", port, port_attr.gid_tbl_len);
	expect_failure(access(text, F_OK), -1, ENOENT, NULL);
}

RIG_CASE("machine");

TEST(the_files_agree_with_the_verbs)
{
	expect_agreement(rig.context);
}

/* No verb has been called. */
static void set_up(void)
{
	if (!rig_is_soft())
		tap_skip("these need no real device");
	start_daemon(blue_tenant("devices = soft0 soft2\n"
				 "[device soft1]\nsoft = full\n[device soft2]\nsoft = full\n"));
	rig_capture_stderr();
}

DAEMON_CASE("files", .set_up = set_up, .tear_down = rig_tear_down);

TEST(only_the_tenants_devices_are_there)
{
	ck_assert_str_eq(names_in(CLASS), "soft0 soft2");
	ck_assert_str_eq(names_in(CLASS "_verbs"), "abi_version uverbs0 uverbs1");
	ck_assert_str_eq(names_in("/dev/infiniband"), "rdma_cm uverbs0 uverbs1");
	ck_assert_str_eq(names_in("/sys/devices/virtual/infiniband_soft"), "soft0 soft2");
	expect_failure(access(CLASS "/soft1", F_OK), -1, ENOENT, NULL);
	expect_failure(access(ADAPTER "/../../soft1", F_OK), -1, ENOENT, NULL);
	expect_failure(access("/sys/devices/virtual/infiniband_soft/soft1/adapter", F_OK), -1,
		       ENOENT, NULL);
	list_refusals(NULL, 0);
	list_sessions(1);
}

TEST(a_gid_is_at_the_tenants_index)
{
	reload_with(blue_tenant("gid = auto\n"));
	rig.data = map_pages(RIG_BYTES);
	rig_open();
	ck_assert_str_eq(names_in(SOFT "/ports/1/gids"), "0");
	ck_assert_str_eq(text_of(SOFT "/ports/1/gid_attrs/types/0"), "RoCE v2\n");
	expect_agreement(rig.context);
}

static void inject(enum vb_fault_kind kind, const char *device)
{
	succeed(vb_admin_set_fault(the_admin(), &VB_FAULT(.kind = kind, .device = device), NULL));
}

TEST(the_files_follow_a_change)
{
	ck_assert_str_eq(text_of(STATE), ACTIVE);
	inject(VB_FAULT_PORT_DOWN, "soft0");
	ck_assert_str_eq(text_of(STATE), "1: DOWN\n");

	/* The device that --soft adds is the last, and keeps its number. */
	ck_assert_str_eq(text_of(CLASS "_verbs/uverbs1/ibdev"), "soft0\n");
	inject(VB_FAULT_VANISH, "soft2");
	ck_assert_str_eq(names_in(CLASS), "soft0");
	ck_assert_str_eq(names_in("/dev/infiniband"), "rdma_cm uverbs1");
}

TEST(the_soft_device_has_a_place)
{
	char path[PATH_MAX];
	_cleanup_(freep) char *allocated = realpath(SOFT "/device", NULL);

	ck_assert_str_eq(allocated, ADAPTER);
	ck_assert_str_eq(realpath(SOFT, path), ADAPTER "/infiniband/soft0");
	ck_assert_str_eq(realpath(SOFT "/subsystem", path), CLASS);
	ck_assert_str_eq(realpath(ADAPTER "/../../..", path), "/sys/devices/virtual");
	ck_assert_str_eq(text_of(SOFT "/device/numa_node"), "-1\n");
	ck_assert_str_eq(text_of(SOFT "/ports/1/rate"), "25 Gb/sec (1X EDR)\n");
	ck_assert_int_eq(__builtin_popcountl(strtoul(text_of(SOFT "/device/local_cpus"), NULL, 16)),
			 (sysconf(_SC_NPROCESSORS_CONF) - 1) % 32 + 1);
}

TEST(a_path_may_be_spelt_in_any_way)
{
	_cleanup_(closep) int class = open("/sys/class", O_PATH | O_CLOEXEC);
	_cleanup_(closep) int ports = open(SOFT "/ports", O_RDONLY | O_CLOEXEC);
	_cleanup_(closep) int copy = dup(ports);

	ck_assert_str_eq(text_of("//sys/./class//infiniband/soft0/ports/1/../1/./state"), ACTIVE);
	ck_assert_str_eq(text_of("/usr/.." SOFT "/device/infiniband/soft0/ports/1/state"), ACTIVE);
	ck_assert_str_eq(read_all(openat(class, "infiniband/soft0/ports/1/state", 0)), ACTIVE);
	ck_assert_str_eq(read_all(openat(copy, "1/state", 0)), ACTIVE);
	ck_assert_str_eq(read_all(openat(copy, "../device/numa_node", 0)), "-1\n");
	ck_assert_str_eq(text_of("/dev/infiniband/../../proc/sys/kernel/ostype"), "Linux\n");
}

TEST(calls_fail_as_they_do_in_sysfs)
{
	const char *volatile const none = NULL;
	char text[8];

	expect_failure(open(STATE, O_WRONLY), -1, EACCES, NULL);
	expect_failure(open(SOFT "/new", O_WRONLY | O_CREAT, 0600), -1, EACCES, NULL);
	expect_failure(open(STATE, O_DIRECTORY), -1, ENOTDIR, NULL);
	expect_failure(open(STATE "/", 0), -1, ENOTDIR, NULL);
	expect_failure(open(STATE "/more", 0), -1, ENOTDIR, NULL);
	expect_failure(open(SOFT, O_NOFOLLOW), -1, ELOOP, NULL);
	expect_failure(open(SOFT "/ports/01", 0), -1, ENOENT, NULL);
	expect_failure(open(SOFT "/absent/../fw_ver", 0), -1, ENOENT, NULL);
	expect_failure(access(STATE, W_OK), -1, EACCES, NULL);
	expect_failure(readlink(STATE, text, sizeof(text)), -1, EINVAL, NULL);
	expect_failure(lgetxattr(SOFT, "security.selinux", NULL, 0), -1, ENODATA, NULL);
	expect_failure(chdir(STATE), -1, ENOTDIR, NULL);
	expect_null(opendir(STATE), ENOTDIR, NULL);
	expect_null(fopen(STATE, "we"), EACCES, NULL);
	expect_null(fts_open((char *[]){ (char *)SOFT, NULL }, FTS_PHYSICAL, NULL), EPERM, "nftw");
	/* Rust's library probes for the call like this. */
	expect_failure(((int (*)(int, const char *, int, unsigned int, void *))dlsym(
			       RTLD_DEFAULT, "statx"))(0, none, 0, STATX_ALL, NULL),
		       -1, EFAULT, NULL);
}

#define BY_NAME(name, ...) ((int (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, name))

TEST(each_call_that_opens_finds_the_file)
{
	static const char *const names[][2] = { { "open64", "openat64" },
						{ "__open_2", "__openat_2" },
						{ "__open64_2", "__openat64_2" } };
	FILE *stream = fopen(STATE, "re");
	char line[32];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		ck_assert_str_eq(read_all(BY_NAME(names[i][0], const char *, int)(STATE, 0)),
				 ACTIVE);
		ck_assert_str_eq(
			read_all(BY_NAME(names[i][1], int, const char *, int)(AT_FDCWD, STATE, 0)),
			ACTIVE);
	}
	ck_assert_str_eq(read_all((int)syscall(SYS_openat, AT_FDCWD, STATE, 0)), ACTIVE);
	ck_assert_ptr_nonnull(stream);
	ck_assert_str_eq(fgets(line, sizeof(line), stream), ACTIVE);
	stream = freopen(SOFT "/device/numa_node", "re", stream);
	ck_assert_ptr_nonnull(stream);
	ck_assert_str_eq(fgets(line, sizeof(line), stream), "-1\n");
	expect_zero(fclose(stream));
}

TEST(each_call_that_describes_tells_the_same)
{
	_cleanup_(closep) int fd = open(STATE, O_RDONLY | O_CLOEXEC);
	struct stat wanted, got[8];
	struct statx extended;

	expect_zero(stat(STATE, &wanted));
	ck_assert(S_ISREG(wanted.st_mode));
	expect_zero(lstat(STATE, &got[0]));
	expect_zero(fstat(fd, &got[1]));
	expect_zero(fstatat(fd, "", &got[2], AT_EMPTY_PATH));
	expect_zero(BY_NAME("stat64", const char *, void *)(STATE, &got[3]));
	expect_zero(BY_NAME("__xstat", int, const char *, void *)(1, STATE, &got[4]));
	expect_zero(BY_NAME("__lxstat64", int, const char *, void *)(1, STATE, &got[5]));
	expect_zero(BY_NAME("__fxstat", int, int, void *)(1, fd, &got[6]));
	expect_zero(BY_NAME("__fxstatat", int, int, const char *, void *, int)(1, AT_FDCWD, STATE,
									       &got[7], 0));
	for (size_t i = 0; i < ARRAY_SIZE(got); i++)
		ck_assert(got[i].st_ino == wanted.st_ino && got[i].st_mode == wanted.st_mode);

	expect_zero(statx(AT_FDCWD, STATE, 0, STATX_BASIC_STATS, &extended));
	ck_assert(extended.stx_ino == wanted.st_ino && extended.stx_mode == wanted.st_mode);
	expect_zero(lstat(SOFT, got));
	ck_assert(S_ISLNK(got->st_mode));
	expect_zero(lstat(SOFT "/", got));
	ck_assert(S_ISDIR(got->st_mode) && got->st_ino != wanted.st_ino);
	expect_zero(statfs(STATE, &(struct statfs){}));
}

TEST(a_directory_can_be_read_again)
{
	DIR *stream = opendir(SOFT "/ports/1/gid_attrs");
	long position;

	ck_assert_ptr_nonnull(stream);
	ck_assert_str_eq(readdir(stream)->d_name, ".");
	ck_assert_str_eq(readdir(stream)->d_name, "..");
	position = telldir(stream);
	ck_assert_str_eq(readdir(stream)->d_name, "ndevs");
	ck_assert_int_eq(readdir(stream)->d_type, DT_DIR);
	expect_null(readdir(stream), 0, NULL);
	seekdir(stream, position);
	ck_assert_str_eq(readdir(stream)->d_name, "ndevs");
	rewinddir(stream);
	ck_assert_str_eq(readdir(stream)->d_name, ".");
	expect_zero(faccessat(dirfd(stream), "types/0", R_OK, 0));
	expect_zero(closedir(stream));
}

TEST(glob_matches)
{
	glob_t found;

	expect_zero(glob("/sys/class/infini*/*/ports/*/state", 0, NULL, &found));
	ck_assert_uint_eq(found.gl_pathc, 2);
	ck_assert_str_eq(found.gl_pathv[0], STATE);
	globfree(&found);
}

static struct {
	int files, directories, symlinks, states;
} seen;

static int count_file(const char *path, const struct stat *status, int kind, struct FTW *where)
{
	struct stat here;

	seen.files += kind == FTW_F;
	seen.directories += kind == FTW_D || kind == FTW_DP;
	seen.symlinks += kind == FTW_SL;
	seen.states += strcmp(path, STATE) == 0 && where->level == 3;
	/* With FTW_CHDIR, the name alone finds it. */
	if (where->level > 0 && lstat(path + where->base, &here) == 0)
		seen.states += 10 * (here.st_ino == status->st_ino && strcmp(path, STATE) == 0);
	return 0;
}

TEST(nftw_walks)
{
	_cleanup_(freep) char *before = getcwd(NULL, 0), *after = NULL;

	expect_zero(nftw(SOFT "/ports/1/gid_attrs", count_file, 4, FTW_DEPTH));
	ck_assert(seen.directories == 3 && seen.files == 8 && seen.symlinks == 0);
	expect_zero(nftw(SOFT "/", count_file, 4, FTW_PHYS | FTW_CHDIR));
	ck_assert(seen.states == 11 && seen.symlinks == 2);
	after = getcwd(NULL, 0);
	ck_assert_str_eq(after, before);

	/* The symlinks lead in circles. */
	seen.states = 0;
	expect_zero(nftw(SOFT, count_file, 4, 0));
	ck_assert_int_le(seen.states, 1);
}

static void expect_success_of(pid_t child)
{
	int status;

	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}

TEST(a_directory_can_be_entered)
{
	_cleanup_(closep) int home = open(".", O_PATH | O_CLOEXEC);
	char path[PATH_MAX];

	expect_zero(chdir(SOFT "/ports"));
	ck_assert_str_eq(getcwd(path, sizeof(path)), ADAPTER "/infiniband/soft0/ports");
	ck_assert_str_eq(names_in("."), "1");
	expect_zero(chdir("1"));
	ck_assert_str_eq(text_of("state"), ACTIVE);
	expect_zero(chdir("../../../../../../.."));
	ck_assert_str_eq(getcwd(path, sizeof(path)), "/sys/devices/virtual");
	expect_zero(fchdir(home));
}

TEST(children_leave_their_parents_session_alone)
{
	uint64_t session;
	pid_t child;

	ck_assert_str_eq(text_of(STATE), ACTIVE);
	session = newest_session();
	child = fork();
	if (child == 0)
		_exit(access(STATE, R_OK) != 0);
	expect_success_of(child);
	/* As Python's subprocess does, for a program that is to start in such a directory. */
	child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
	if (child == 0)
		_exit(access(STATE, R_OK) != 0); /* NOLINT(clang-analyzer-unix.Vfork) */
	expect_success_of(child);

	ck_assert_str_eq(text_of(STATE), ACTIVE);
	for (struct patience patience = {}; newest_session() != session;)
		patience_wait(&patience, "the end of the children's sessions");
}

TEST(a_limit_on_file_size_does_not_matter)
{
	const pid_t child = fork();
	char text[32] = "";

	if (child == 0)
		_exit(setrlimit(RLIMIT_FSIZE, &(struct rlimit){}) < 0 ||
		      read(open(STATE, O_RDONLY | O_CLOEXEC), text, sizeof(text) - 1) < 0 ||
		      strcmp(text, ACTIVE) != 0);
	expect_success_of(child);
}

static volatile sig_atomic_t answered, refused, wrong;

static void look(_unused_ int signal)
{
	const int saved = errno;

	if (access("/proc/self", F_OK) < 0)
		wrong++;
	if (access(STATE, R_OK) == 0)
		answered++;
	else if (errno == EDEADLK)
		refused++;
	else
		wrong++;
	errno = saved;
	/* From here, so that the program gets its turn on a slow machine too. */
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 100 }, NULL);
}

TEST(a_signal_handler_is_answered_or_refused)
{
	ck_assert_str_eq(text_of(STATE), ACTIVE);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = look, .sa_flags = SA_RESTART }, NULL);
	raise(SIGALRM);
	while (answered < 100)
		free(realloc(malloc(64 * KIB), 100 * KIB));
	for (int i = 0; i < 100; i++) {
		ibv_free_device_list(ibv_get_device_list(NULL));
		ck_assert_str_eq(text_of(STATE), ACTIVE);
	}
	signal(SIGALRM, SIG_IGN);
	ck_assert_int_eq(wrong, 0);
}

TEST(a_program_may_replace_the_sessions_descriptor)
{
	bool was_open[512];
	int ends[2], session = -1;
	char byte;

	expect_zero(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends));
	expect_zero(shutdown(ends[1], SHUT_WR));
	for (int fd = 0; fd < (int)ARRAY_SIZE(was_open); fd++)
		was_open[fd] = fcntl(fd, F_GETFD) >= 0;
	ck_assert_str_eq(text_of(STATE), ACTIVE);
	for (int fd = 0; fd < (int)ARRAY_SIZE(was_open); fd++)
		if (!was_open[fd] && fcntl(fd, F_GETFD) >= 0)
			session = fd;
	ck_assert_int_ge(session, 0);

	ck_assert_int_eq(dup2(ends[0], session), session);
	ck_assert_str_eq(text_of(STATE), ACTIVE);
	/* The program's socket is still open, and has carried nothing else. */
	ck_assert_int_eq(write(session, "x", 1), 1);
	ck_assert_int_eq(recv(ends[1], &byte, 1, MSG_TRUNC), 1);
}

TEST(other_paths_need_no_daemon)
{
	struct stat status;

	stop_daemon();
	expect_zero(stat("/usr/include/infiniband/verbs.h", &status));
	expect_failure(stat("/sys/infiniband", &status), -1, ENOENT, NULL);
	expect_failure(stat(SOFT, &status), -1, ENOENT, "cannot reach verbsd");
}
