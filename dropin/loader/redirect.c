/* SPDX-License-Identifier: MIT */
/*
 * Making every way to rdma-core's functions lead to the drop-in's.
 *
 * LD_PRELOAD does that only for a look-up that starts in the program. dlsym() on a handle, and a
 * library that was opened with RTLD_DEEPBIND, look in the real library first. So whenever one of
 * rdma-core's libraries is loaded, its table of symbols gets the addresses of our functions, and so
 * does whatever the loader has bound to it by then.
 */
#include <string.h>

#include "dropin/cm/index.h"
#include "dropin/core/report.h"
#include "dropin/core/session.h"
#include "dropin/core/wanted.h"
#include "dropin/libc/next.h"
#include "dropin/loader/image.h"

/* A library is known by a version of its symbols, which a renamed copy has too. */
#define LIBIBVERBS "IBVERBS_1.1"
#define LIBRDMACM "RDMACM_1.0"
static const char *const providers[] = { "MLX5_1.0", "MLX4_1.0", "EFA_1.0", "MANA_1.0" };

/* What librdmacm calls in the C library to use its node. */
static const char *const node_calls[] = { "open",  "open64",  "__open_2", "__open64_2",
					  "fstat", "fstat64", "__fxstat", "__fxstat64",
					  "write", "close" };

/* dropin/verbs/unknown.c calls the real one. */
#define NOT_REDIRECTED "_verbs_init_and_alloc_context"

/* The images of the process, in the order in which they were loaded. */
struct census {
	size_t count;
	/* How many the loader has ever added. */
	unsigned long long added;
	struct image drop_in;
};

/* A walk over the images that are new. */
struct walk {
	const struct census *census;
	size_t first_new, index;
	void (*visit)(const struct walk *walk, const struct image *image);
	/* The library that is being redirected. */
	const struct image *real;
};

static int step(struct dl_phdr_info *info, _unused_ size_t size, void *data)
{
	struct walk *walk = data;
	struct image image;

	if (walk->index++ >= walk->first_new && info->dlpi_addr != walk->census->drop_in.base &&
	    image_read(&image, info))
		walk->visit(walk, &image);
	return 0;
}

static void tell_of_failure(const struct image *image, int r)
{
	if (r < 0)
		refuse_in(
			VOICE_LOCAL, "libibverbs", -r,
			"cannot change the symbols of %s (%s), so dlopen() may go around verbsd; let the program call mprotect()",
			image->path, strerror(-r));
}

/* The address of our function for one of the real library's, or 0. */
static uintptr_t replacement(const struct walk *walk, const elf_symbol *theirs)
{
	const struct image *real = walk->real, *drop_in = &walk->census->drop_in;
	const char *name = real->strings + theirs->st_name;
	const elf_symbol *ours =
		image_function(drop_in, name, image_is_old(real, (size_t)(theirs - real->symbols)));

	return ours && strcmp(name, NOT_REDIRECTED) != 0 ? drop_in->base + ours->st_value : 0;
}

static int rebind(const struct image *user, const void *word, const char *name, const void *data)
{
	const struct walk *walk = data;
	uintptr_t bound;

	memcpy(&bound, word, sizeof(bound));
	if (!image_contains(walk->real, bound))
		return 0;
	for (int old = false; old <= true; old++) {
		const elf_symbol *theirs = image_function(walk->real, name, old);
		const uintptr_t ours = theirs ? replacement(walk, theirs) : 0;

		if (ours && bound == walk->real->base + theirs->st_value)
			return image_write(user, word, ours);
	}
	return 0;
}

static void rebind_user(const struct walk *walk, const struct image *user)
{
	tell_of_failure(user, image_for_each_binding(user, rebind, walk));
}

static int redirect_symbols(const struct walk *walk)
{
	const struct image *real = walk->real;
	int r = 0;

	for (size_t i = real->first; i < real->end && r == 0; i++) {
		const elf_symbol *theirs = &real->symbols[i];
		const uintptr_t ours = image_is_function(real, i) ? replacement(walk, theirs) : 0;

		/* The loader adds the base again, and the sum wraps around. */
		if (ours)
			r = image_write(real, &theirs->st_value, ours - real->base);
	}
	return r;
}

static bool is_provider(const struct image *image)
{
	for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
		if (image_defines_version(image, providers[i]))
			return true;
	return false;
}

static int index_for_librdmacm(const struct ibv_device *device)
{
	return index_of_device(session_latest_number(), device->name);
}

/*
 * If its node cannot be opened, librdmacm uses inotify to wait 5 s for udev, and opens the host's
 * node through /dev/char. Without inotify it fails at once, and with the errno of our refusal.
 */
static int no_inotify(_unused_ int flags)
{
	return -1;
}

static int bind_for_librdmacm(const struct image *librdmacm, const void *word, const char *name,
			      const void *data)
{
	const struct image *drop_in = data;

	if (strcmp(name, "ibv_get_device_index") == 0)
		return image_write(librdmacm, word, (uintptr_t)index_for_librdmacm);
	if (strcmp(name, "inotify_init1") == 0)
		return image_write(librdmacm, word, (uintptr_t)no_inotify);

	/* With RTLD_DEEPBIND, it would call the C library directly, and open the host's node. */
	for (size_t i = 0; i < ARRAY_SIZE(node_calls); i++) {
		const elf_symbol *ours = strcmp(name, node_calls[i]) == 0
						 ? image_function(drop_in, name, false)
						 : NULL;

		if (ours)
			return image_write(librdmacm, word, drop_in->base + ours->st_value);
	}
	return 0;
}

static void redirect_library(const struct walk *outer, const struct image *image)
{
	struct walk users = { .census = outer->census,
			      .first_new = outer->first_new,
			      .visit = rebind_user,
			      .real = image };

	if (image_defines_version(image, LIBRDMACM))
		tell_of_failure(image, image_for_each_binding(image, bind_for_librdmacm,
							      &outer->census->drop_in));
	if (image_defines_version(image, LIBIBVERBS))
		verbs_library_set_wanted();
	else if (!is_provider(image))
		return;
	dl_iterate_phdr(step, &users);
	tell_of_failure(image, redirect_symbols(&users));
}

static int count(struct dl_phdr_info *info, _unused_ size_t size, void *data)
{
	struct census *census = data;

	/* The linker defines it. */
	extern const ElfW(Ehdr) own_header __asm__("__ehdr_start")
		__attribute__((visibility("hidden")));

	if (info->dlpi_addr == (uintptr_t)&own_header)
		image_read(&census->drop_in, info);
	census->added = info->dlpi_adds;
	census->count++;
	return 0;
}

/* The loader's lock, or the start of the process, keeps two of these apart. */
static _noinline_ void redirect_new_libraries(void)
{
	static unsigned long long seen;
	const int error = errno;
	struct census census = {};
	struct walk walk = { .census = &census, .visit = redirect_library };

	dl_iterate_phdr(count, &census);
	walk.first_new = census.count - MIN(census.count, census.added - seen);
	seen = census.added;
	if (walk.first_new < census.count)
		dl_iterate_phdr(step, &walk);
	errno = error;
}

/*
 * The C library's start-up code in each shared library calls this, if it exists, for the sake of
 * profilers. That is after the loader has bound the library and all that came with it, and before
 * their constructors. A wrapper around dlopen() would be too late for those, and would miss the
 * calls of a library with RTLD_DEEPBIND.
 */
void on_load(void) __asm__("__gmon_start__");

_unsanitized_ void on_load(void)
{
#ifdef __SANITIZE_ADDRESS__
	/* The libraries that the sanitizer's runtime needs start before it does. */
	extern void start_sanitizer(void) __asm__("__asan_init");

	start_sanitizer();
#endif
	redirect_new_libraries();
}
