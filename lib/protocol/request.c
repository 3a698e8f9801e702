#include "protocol/request.h"

#include "protocol/hello.h"
#include "util/cleanup.h"
#include "util/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The greatest `deadline`, and then some. */
enum {
	PATIENCE_SECONDS = 25
};

static bool concerns_miopen(const char *word)
{
	static const char *const others[] = { COMPILER_VARIABLES, GPU_VARIABLE };

	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (text_starts_with(word, others[i]))
			return true;
	return text_starts_with(word, "MIOPEN");
}

int request_cache(const char *run, const char *name, char *const *environment)
{
	static struct {
		struct request request;
		char words[HELLO_WORDS_SIZE];
	} message = { .request.kind = REQUEST_CACHE };
	cleanup_close int run_fd = open(run, O_PATH | O_CLOEXEC),
			  fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct answer answer;
	size_t size = 0;

	text_copy(message.request.name, sizeof message.request.name, name);
	for (; *environment; environment++) {
		if (!concerns_miopen(*environment))
			continue;
		if (!text_copy(message.words + size, sizeof message.words - size - 1, *environment))
			return -1;
		size += strlen(*environment) + 1;
	}
	if (!text_format(address.sun_path, sizeof address.sun_path, "%s/" SOCKET_FILE, run))
		text_format(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_FILE, run_fd);
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
	if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
	    send(fd, &message, sizeof message.request + size, MSG_NOSIGNAL) < 0 ||
	    recv(fd, &answer, sizeof answer, 0) != sizeof answer)
		return -1;
	return answer.flags & ANSWER_REFUSED ? -1 : 0;
}
