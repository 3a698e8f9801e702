#include "miopen/writer_format.h"

int writer_refuse(struct error *err, const char *fault)
{
	return error_set(err, EBADMSG, "%s", fault);
}

int writer_fail(struct error *err)
{
	/* Some file systems report a bad checksum of their own as EBADMSG. */
	return error_set(err, errno == EBADMSG ? EIO : errno, "%s", strerror(errno));
}

int writer_create_database(struct writer *writer, const struct dbfile_scratch *scratch, struct error *err)
{
	writer->database_fd = dbfile_scratch_create(scratch, "");
	return writer->database_fd < 0 ? error_at(err, errno, "cannot create a file in", scratch->dir, NULL) : 0;
}

int writer_copy_database(const struct writer *writer, struct error *err)
{
	return fs_copy(writer->fd, writer->database_fd) < 0 ? writer_fail(err) : 0;
}
