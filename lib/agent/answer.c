#include "agent/answer.h"

#include "protocol/hello.h"
#include "util/cleanup.h"

#include <sys/socket.h>

void answer_send(int *fd, uint32_t flags)
{
	send(*fd, &(struct answer){ .flags = flags }, sizeof(struct answer), MSG_DONTWAIT | MSG_NOSIGNAL);
	close_fd(fd);
}
