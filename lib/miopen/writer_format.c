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
