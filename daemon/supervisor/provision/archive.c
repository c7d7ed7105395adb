/* SPDX-License-Identifier: MIT */
/*
 * The provisions' documents and deadlines, as files.
 *
 * A file is JSON. Its first line has a fixed length, so that one write() changes the dates in
 * place. Nothing is synced, since what the files describe does not outlive the kernel.
 */
#include "daemon/supervisor/provision/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#define FORMAT 1
#define DIRECTORY "documents"
#define DRAFT DIRECTORY "/.draft"
#define SUFFIX ".json"
#define TAIL "\n}\n"

struct head {
	char text[128];
};

#define MAX_FILE_SIZE (sizeof(struct head) + DOCUMENT_MAX_SIZE + sizeof(TAIL))

static struct head make_head(const struct dates *dates)
{
	struct head head;

	snprintf(head.text, sizeof(head.text),
		 "{\"format\":%d,\"created_usec\":%20" PRIu64 ",\"expires_usec\":%20" PRIu64
		 ",\"document\":\n",
		 FORMAT, dates->created, dates->expires);
	return head;
}

static struct runtime_path file_of(const char *name)
{
	return runtime_path(DIRECTORY "/%s" SUFFIX, name);
}

static int write_draft(const struct runtime *runtime, const struct document *document,
		       const struct dates *dates)
{
	_cleanup_(closep) int fd = openat(
		runtime->fd, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0 || dprintf(fd, "%s%s" TAIL, make_head(dates).text, document->text) < 0 ||
	    close(take_fd(&fd)) < 0)
		return -errno;
	return 0;
}

int archive_write(const struct runtime *runtime, const struct document *document,
		  const struct dates *dates, struct reason *reason)
{
	const struct runtime_path file = file_of(document->name);
	int r = runtime_make_directory(runtime, DIRECTORY, 0700);

	if (r == 0)
		r = write_draft(runtime, document, dates);
	if (r == 0 && renameat(runtime->fd, DRAFT, runtime->fd, file.text) < 0)
		r = -errno;
	if (r == 0)
		return 0;
	unlinkat(runtime->fd, DRAFT, 0);
	return runtime_explain(runtime, -r, "write", file.text, reason);
}

int archive_redate(const struct runtime *runtime, const char *name, const struct dates *dates)
{
	_cleanup_(closep) int fd =
		openat(runtime->fd, file_of(name).text, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
	const struct head head = make_head(dates);

	return fd < 0 || write(fd, head.text, strlen(head.text)) < 0 ? -errno : 0;
}

/* 0 if the key is not there. */
static uint64_t number_after(const char *text, const char *key)
{
	const char *found = strstr(text, key);

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static int parse(const char *name, const char *text, size_t size, struct document **out,
		 struct dates *dates, struct reason *reason)
{
	_cleanup_(document_freep) struct document *document = NULL;
	const uint64_t format = number_after(text, "\"format\":");
	struct head head;
	size_t head_size;
	int r;

	if (format > FORMAT)
		return explain(reason, EPROTO, "it has format %" PRIu64 ", from a newer verbsd",
			       format);
	dates->created = number_after(text, "\"created_usec\":");
	dates->expires = number_after(text, "\"expires_usec\":");
	head = make_head(dates);
	head_size = strlen(head.text);
	if (size < head_size + strlen(TAIL) || memcmp(text, head.text, head_size) != 0 ||
	    strcmp(text + size - strlen(TAIL), TAIL) != 0)
		return explain(reason, EBADMSG, "it is damaged");

	r = document_parse(text + head_size, size - head_size - strlen(TAIL), &document, reason);
	if (r < 0)
		return r;
	if (strcmp(document->name, name) != 0)
		return explain(reason, EBADMSG, "it is the document of \"%s\"", document->name);
	*out = TAKE_PTR(document);
	return 0;
}

int archive_read(const struct runtime *runtime, const char *name, struct document **out,
		 struct dates *dates, struct reason *reason)
{
	_cleanup_(freep) char *text = calloc(1, MAX_FILE_SIZE + 1);
	_cleanup_(closep) int fd = openat(runtime->fd, file_of(name).text,
					  O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	ssize_t size;
	int r;

	if (!text)
		return explain_no_memory(reason);
	size = fd < 0 ? -1 : read(fd, text, MAX_FILE_SIZE);
	r = size < 0 ? explain(reason, errno, "%m")
		     : parse(name, text, (size_t)size, out, dates, reason);
	if (r < 0)
		return explain(reason, -r, "cannot read %s/%s: %s", runtime->directory,
			       file_of(name).text, reason->text);
	return 0;
}

int archive_remove(const struct runtime *runtime, const char *name, struct reason *reason)
{
	const struct runtime_path file = file_of(name);

	if (unlinkat(runtime->fd, file.text, 0) < 0 && errno != ENOENT)
		return runtime_explain(runtime, errno, "remove", file.text, reason);
	return 0;
}

int archive_list(const struct runtime *runtime, runtime_visitor *visit, void *data)
{
	return runtime_list(runtime, DIRECTORY, SUFFIX, visit, data);
}
