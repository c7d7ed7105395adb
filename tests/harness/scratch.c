/* SPDX-License-Identifier: MIT */
/* Temporary directories, and the text in them. */
#include "tests/harness/scratch.h"

#include <dirent.h>
#include <err.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *scratch_parent(void)
{
	const char *parent = getenv("TMPDIR");

	return parent && *parent ? parent : "/tmp";
}

char *scratch_create(const char *prefix)
{
	char *path = format_string("%s/%s.XXXXXX", scratch_parent(), prefix);

	if (!mkdtemp(path) || chmod(path, 0755) < 0)
		err(EXIT_FAILURE, "cannot make %s", path);
	return path;
}

static int remove_entry(const char *path, _unused_ const struct stat *status, _unused_ int type,
			_unused_ struct FTW *walk)
{
	if (remove(path) < 0)
		warn("cannot remove %s", path);
	return 0;
}

void scratch_remove(const char *directory)
{
	nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

char *format_string(const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		err(EXIT_FAILURE, "cannot format a string");
	return text;
}

char *read_text_file(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t size = 0;

	if (!file)
		return NULL;
	if (getdelim(&text, &size, '\0', file) < 0) {
		free(text);
		text = calloc(1, 1);
	}
	fclose(file);
	return text;
}

void write_text_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");

	if (!file || fputs(text, file) < 0 || fclose(file) != 0)
		err(EXIT_FAILURE, "cannot write %s", path);
}

size_t count_entries(const char *directory)
{
	DIR *stream = opendir(directory);
	size_t count = 0;

	if (!stream)
		err(EXIT_FAILURE, "cannot list %s", directory);
	for (const struct dirent *entry; (entry = readdir(stream));)
		count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
	closedir(stream);
	return count;
}
