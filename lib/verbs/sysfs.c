/* SPDX-License-Identifier: MIT */
/* The devices as files, for the drop-in. */
#include <string.h>
#include <verbsd/private.h>

#include "base/lock.h"
#include "lib/verbs/context.h"

int vbi_device_node(const struct vb_device *device)
{
	return device->node;
}

int vbi_look_up(struct vb_session *session, const char *path, bool list, struct vbi_file *file)
{
	/* With this, only a long listing takes malloc(), which a signal handler must not call. */
	max_align_t memory[2 * KIB / sizeof(max_align_t)];
	Vb__LookUp request = VB__LOOK_UP__INIT;
	CALL(.request = REQUEST(LOOK_UP, look_up, &request), .answer = VB__REPLY__BODY_FILE);
	const Vb__File *answer;
	int r;

	if (scoped_locks > 0)
		return -EDEADLK;
	call.memory = memory;
	call.memory_size = sizeof(memory);
	request.path = (char *)path;
	request.has_list = request.list = list;
	r = session_call(session, &call);
	if (r < 0)
		return r;

	answer = call.reply->file;
	if (answer->path_length > strlen(path) || answer->data.len >= file->room)
		return session_end(session, "a reply had more of a file than there can be");
	file->type = (unsigned char)answer->type;
	file->path_length = answer->path_length;
	file->has_data = answer->has_data;
	file->size = answer->data.len;
	if (file->size > 0)
		memcpy(file->data, answer->data.data, file->size);
	file->data[file->size] = '\0';
	return 0;
}
