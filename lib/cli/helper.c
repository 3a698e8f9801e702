#include "cli/helper.h"

#include <poll.h>
#include <sched.h>

#include "agent/agent.h"
#include "cli/cli.h"
#include "node/cgroups.h"
#include "protocol/control.h"
#include "transfer/recover.h"
#include "util/privilege.h"
#include "util/text.h"

static const char *argument(char **argv, const char *name)
{
	for (const size_t length = strlen(name); *argv; argv++)
		if (!strncmp(*argv, name, length) && (*argv)[length] == '=')
			return *argv + length + 1;
	return "";
}

static unsigned number(char **argv, const char *name)
{
	return (unsigned)strtoul(argument(argv, name), NULL, 10);
}

static int read_identity(struct identity *identity, char **argv, struct error *err)
{
	const char *groups = argument(argv, "groups");
	uint64_t uid, gid;

	if (!text_to_number(argument(argv, "uid"), &uid) || !text_to_number(argument(argv, "gid"), &gid))
		return error_set(err, EINVAL, "the helper was not told whom it serves");
	*identity = (struct identity){ .uid = (uid_t)uid, .gid = (gid_t)gid };
	if (*groups && !(identity->groups = calloc(strlen(groups), sizeof *identity->groups)))
		return error_errno(err, errno, "cannot start the helper");
	for (char *end; *groups; groups = end + (*end != '\0'))
		identity->groups[identity->group_count++] = (gid_t)strtoul(groups, &end, 10);
	return 0;
}

static bool is_our_namespace(int fd)
{
	struct stat theirs, ours;

	return fstat(fd, &theirs) == 0 && stat("/proc/self/ns/mnt", &ours) == 0 && theirs.st_ino == ours.st_ino;
}

/* Only a task is in the job's mount namespace, with its private /tmp. The first one sends it. */
static int join_job(bool wait_for_task, struct error *err)
{
	/* Of the control socket, only its end is news. */
	struct pollfd waits[] = { { .fd = MOUNTS_FD, .events = POLLIN }, { .fd = CONTROL_FD, .events = POLLRDHUP } };

	while (wait_for_task && poll(waits, COUNT_OF(waits), -1) < 0 && errno == EINTR)
		;

	cleanup_close int fd = control_peek_fd(MOUNTS_FD);
	close(MOUNTS_FD);
	if (fd < 0 && wait_for_task)
		return error_set(err, ESRCH, "no task was started");
	if (fd >= 0 && !is_our_namespace(fd) && setns(fd, CLONE_NEWNS) < 0)
		return error_errno(err, errno, "cannot join the job's mount namespace");
	return 0;
}

/* Nothing here opens a file that the user can write. */
static int become_user(char **argv, bool wait_for_task, struct error *err)
{
	struct identity identity = { 0 };

	/* A step is better off without the cache than with a helper that could drain the node. */
	if (cgroups_leave_job(err) < 0)
		return -1;
	privilege_set_limits();

	const bool became = read_identity(&identity, argv, err) == 0 && join_job(wait_for_task, err) == 0 &&
			    privilege_drop(&identity, err) == 0;
	free(identity.groups);
	return became ? 0 : -1;
}

static int read_step(struct step *step, char **argv, struct error *err)
{
	struct template_context *context = &step->context;

	settings_init(&step->settings);
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (settings_set(&step->settings, key, argument(argv, settings_key_name(key)), FROM_OPTION, NULL, err) <
		    0)
			return -1;
	text_copy(step->job, sizeof step->job, argument(argv, "job"));
	text_copy(step->name, sizeof step->name, argument(argv, "step"));
	text_copy(step->own_records, sizeof step->own_records, argument(argv, "own_records"));
	step->node = number(argv, "node");
	step->nodes = number(argv, "nodes");
	step->tasks = number(argv, "tasks");
	step->by_default = number(argv, "by_default");
	text_copy(context->job, sizeof context->job, step->job);
	step_set_crowd(step, step->nodes, step->node, number(argv, "array_jobs"));
	text_copy(context->partition, sizeof context->partition, argument(argv, "partition"));
	text_copy(context->directory, sizeof context->directory, argument(argv, "directory"));
	template_set_account(context, argument(argv, "account"), step->settings.account_suffix);
	step_identify(step);
	return 0;
}

int helper_main(int argc, char **argv)
{
	static struct step step;
	static struct report report;
	const char *role = argc ? *argv : "";
	struct error err;

	if (strcmp(role, "step") != 0 && strcmp(role, "finish") != 0 && strcmp(role, "epilog") != 0)
		return cli_usage_error(NULL, "helper is for the Slurm plugin alone");
	if (become_user(argv, !strcmp(role, "step"), &err) < 0 || read_step(&step, argv, &err) < 0) {
		control_send(CONTROL_FD, CONTROL_FAILED, 0, err.text);
		return EXIT_FAULT;
	}
	umask(077);
	if (!strcmp(role, "step")) {
		agent_main(&step, CONTROL_FD);
	} else if (!strcmp(role, "finish")) {
		recover_step(&step, &report);
		report_send(&report, &step, CONTROL_FD);
	} else {
		recover_job(&step);
		control_send(CONTROL_FD, CONTROL_DONE, 0, NULL);
	}
	return 0;
}
