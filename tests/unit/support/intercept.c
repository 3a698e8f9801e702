#include "intercept.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "child.h"
#include "unit.h"
#include "util/text.h"

const char *intercept_path(const struct call *call)
{
	static char path[PATH_MAX];
	char link[64];

	text_format(link, sizeof link, "/proc/%d/fd/%d", call->pid, (int)call->arguments[0]);
	const ssize_t length = readlink(link, path, sizeof path - 1);
	path[length < 0 ? 0 : length] = '\0';
	return path;
}

#ifdef SECCOMP_USER_NOTIF_FLAG_CONTINUE

/* None of these can touch a file. sendmsg() hands the listener over. */
static const unsigned harmless[] = {
	SYS_mmap,	 SYS_munmap,	 SYS_mremap,  SYS_mprotect,	  SYS_madvise,	    SYS_brk,
	SYS_getpid,	 SYS_getppid,	 SYS_gettid,  SYS_getuid,	  SYS_geteuid,	    SYS_getegid,
	SYS_getrandom,	 SYS_sysinfo,	 SYS_futex,   SYS_clock_gettime,  SYS_gettimeofday, SYS_clock_nanosleep,
	SYS_sigaltstack, SYS_exit_group, SYS_sendmsg, SYS_rt_sigprocmask, SYS_getrusage,
};

union descriptor_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static int install_filter(void)
{
	struct sock_filter code[COUNT_OF(harmless) + 3] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		[COUNT_OF(harmless) + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { COUNT_OF(code), code };

	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		code[i + 1] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, harmless[i], COUNT_OF(harmless) - i, 0);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return -1;
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
}

/* Sends `fd`, or with -1 receives one. */
static int pass_descriptor(int socket, int fd)
{
	union descriptor_message control = { .header = { CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof control };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
	if ((fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) <= 0)
		return -1;
	memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
	return fd;
}

static void serve(int listener, int alive, pid_t pid, int (*decide)(void *, const struct call *), void *context)
{
	struct pollfd watched[] = { { .fd = listener, .events = POLLIN }, { .fd = alive, .events = POLLIN } };

	for (unsigned index = 0; poll(watched, 2, -1) > 0 && (watched[0].revents & POLLIN); index++) {
		struct seccomp_notif notice = { 0 };

		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
			return;
		struct call call = { .index = index, .number = notice.data.nr, .pid = pid };
		memcpy(call.arguments, notice.data.args, sizeof call.arguments);

		const int verdict = decide(context, &call);
		struct seccomp_notif_resp answer = { .id = notice.id,
						     .error = -verdict,
						     .flags = verdict ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE };
		if (verdict == CALL_KILL || ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) < 0) {
			kill(pid, SIGKILL);
			return;
		}
	}
}

/* The two processes take turns, which is far quicker on one processor. */
static void stay_on_this_processor(void)
{
	cpu_set_t here;

	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof here, &here);
}

int intercept_run(int (*body)(void *context), int (*decide)(void *context, const struct call *call), void *context)
{
	int sockets[2], status;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
	stay_on_this_processor();
	fflush(NULL);
	const pid_t pid = fork();
	assert_true(pid >= 0);
	if (!pid) {
		child_begin();
		const int listener = install_filter();
		_exit(listener < 0 || pass_descriptor(sockets[1], listener) < 0 ? 1 : body(context));
	}
	close(sockets[1]);
	const int listener = pass_descriptor(sockets[0], -1);
	if (listener >= 0) {
		serve(listener, sockets[0], pid, decide, context);
		close(listener);
	}
	close(sockets[0]);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	if (listener < 0)
		skip();
	assert_true(WIFEXITED(status) || WTERMSIG(status) == SIGKILL);
	return WIFEXITED(status) ? WEXITSTATUS(status) : INTERCEPT_KILLED;
}

#else

int intercept_run(int (*body)(void *context), int (*decide)(void *context, const struct call *call), void *context)
{
	(void)body, (void)decide, (void)context;
	skip();
	return INTERCEPT_KILLED;
}

#endif
