#include "miopen/writer.h"

#include "miopen/kinds.h"
#include "miopen/writer_format.h"

struct writer *writer_open(int fd, enum file_kind kind, const struct dir *scratch, struct error *err)
{
	const struct writer_format *format = kind_traits(kind)->format;

	if (!format) {
		error_set(err, EINVAL, "cannot write a cache file of that kind");
		return NULL;
	}
	struct writer *writer = calloc(1, format->state_size);
	if (!writer) {
		error_errno(err, ENOMEM, "cannot write a file of %ss", kind_traits(kind)->noun);
		return NULL;
	}
	*writer = (struct writer){ .format = format, .fd = fd, .kind = kind, .scratch = scratch, .database_fd = -1 };
	return writer;
}

static int give_up(struct writer *writer, struct error *err)
{
	error_wrap(err, "cannot write a file of %ss", kind_traits(writer->kind)->noun);
	writer->failure = *err;
	return -1;
}

static int add_in_order(struct writer *writer, const struct record *record, struct error *err)
{
	if (writer->count && bytes_compare(record->key, buffer_bytes(&writer->last_key)) <= 0)
		return writer_refuse(err, "it is out of order");
	if (writer->format->add(writer, record, err) < 0)
		return -1;
	writer->count++;
	writer->last_key.size = 0;
	return buffer_append(&writer->last_key, record->key.data, record->key.size) < 0 ? writer_fail(err) : 0;
}

int writer_add(struct writer *writer, const struct record *record, struct error *err)
{
	char name[128];

	if (writer->failure.code) {
		*err = writer->failure;
		return -1;
	}
	if (!add_in_order(writer, record, err))
		return 0;
	if (err->code != EBADMSG)
		return give_up(writer, err);
	record_describe(writer->kind, record->key, name, sizeof name);
	return error_wrap(err, "cannot write the %s %s", kind_traits(writer->kind)->noun, name);
}

int writer_finish(struct writer *writer, struct error *err)
{
	if (writer->failure.code) {
		*err = writer->failure;
		return -1;
	}
	if (writer->format->finish(writer, err) < 0)
		return give_up(writer, err);
	error_set(&writer->failure, EINVAL, "cannot write a file that is finished");
	return 0;
}

void writer_free(struct writer **writer)
{
	if (!*writer)
		return;
	(*writer)->format->release(*writer);
	close_fd(&(*writer)->database_fd);
	buffer_free(&(*writer)->last_key);
	free(*writer);
	*writer = NULL;
}
