#include "request.h"

#include "base.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

bool request_send(enum request_kind kind, const char *name, const int *fds, uint32_t wait_ms, struct answer *answer)
{
	CLOSING int run_fd = open_at(AT_FDCWD, run_path, O_PATH);
	CLOSING int fd = (int)syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct request request = { .kind = kind };
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(HELLO_FDS * sizeof(int))];
	} passed = { .header = { .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS } };
	size_t count = 0;

	/* The way through /proc fits any path into an address, but not every sandbox mounts /proc. */
	if (!*JOIN(address.sun_path, run_path, "/" SOCKET_FILE))
		JOIN(address.sun_path, "/proc/self/fd/", spell(&(struct decimal){ "" }, (unsigned)run_fd),
		     "/" SOCKET_FILE);
	JOIN(request.name, name);
	for (unsigned i = 0; fds && i < HELLO_FDS; i++) {
		if (fds[i] >= 0) {
			request.fds |= 1u << i;
			((int *)CMSG_DATA(&passed.header))[count++] = fds[i];
		}
	}
	passed.header.cmsg_len = CMSG_LEN(count * sizeof(int));
	const struct msghdr message = { .msg_iov = &(struct iovec){ &request, sizeof request },
					.msg_iovlen = 1,
					.msg_control = count ? &passed : NULL,
					.msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0 };
	struct timespec left = { wait_ms / 1000, wait_ms % 1000 * 1000000L };
	struct pollfd wait = { .fd = fd, .events = POLLIN };
	struct answer got;

	/* A full queue fails at once; an agent that works never has one. */
	if (syscall(SYS_connect, fd, &address, sizeof address) < 0 ||
	    syscall(SYS_sendmsg, fd, &message, MSG_NOSIGNAL) < 0)
		return false;
	/* The kernel counts `left` down. */
	while (syscall(SYS_ppoll, &wait, 1, &left, NULL, 0) < 0 && errno == EINTR)
		;
	if (syscall(SYS_read, fd, &got, sizeof got) != sizeof got)
		return false;
	*answer = got;
	return true;
}
