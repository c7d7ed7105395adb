/* SPDX-License-Identifier: MIT */
/* For each line of input, which is a document, prints its canonical form or its refusal. */
#include "daemon/supervisor/document/document.h"

int main(void)
{
	_cleanup_(freep) char *line = NULL;
	size_t room;

	for (ssize_t size; (size = getline(&line, &room, stdin)) > 0;) {
		_cleanup_(document_freep) struct document *document = NULL;
		struct reason reason;

		if (document_parse_with_names(line, (size_t)size, &document, &reason) < 0)
			printf("refused: %s\n", reason.text);
		else
			puts(document->text);
	}
	return EXIT_SUCCESS;
}
