/*
 * start WAY PROGRAM ARGUMENT ARGUMENT: starts the program in one of libc's ways, and prints how that ended.
 * $START_SET, a NAME=VALUE, is put into the environment first. `start` alone lists the ways.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* glibc has it from 2.34. Before that, programs make the system call themselves. */
int execveat(int dir_fd, const char *path, char *const words[], char *const environment[], int flags)
	__attribute__((weak));

#define IS(name) (strcmp(way, name) == 0)

/* Returns only if it fails. */
static void replace(const char *way, char **words)
{
	if (IS("execl"))
		execl(words[0], words[0], words[1], words[2], NULL);
	else if (IS("execle"))
		execle(words[0], words[0], words[1], words[2], NULL, environ);
	else if (IS("execlp"))
		execlp(words[0], words[0], words[1], words[2], NULL);
	else if (IS("execv"))
		execv(words[0], words);
	else if (IS("execve"))
		execve(words[0], words, environ);
	else if (IS("execvp"))
		execvp(words[0], words);
	else if (IS("execvpe"))
		execvpe(words[0], words, environ);
	else if (IS("fexecve"))
		fexecve(open(words[0], O_RDONLY), words, environ);
	else if (IS("execveat") && execveat)
		execveat(AT_FDCWD, words[0], words, environ, 0);
	else if (IS("execveat"))
		syscall(SYS_execveat, AT_FDCWD, words[0], words, environ, 0);
	else
		errno = EINVAL;
}

static int spawn(__typeof__(posix_spawn) *call, char **words)
{
	pid_t child;
	int status;

	errno = call(&child, words[0], NULL, NULL, words, environ);
	return errno == 0 && waitpid(child, &status, 0) == child ? status : -1;
}

/* Returns a wait status, or -1 with errno set. */
static int start(const char *way, char **words)
{
	char line[4096];

	snprintf(line, sizeof line, "%s %s %s", words[0], words[1], words[2]);
	if (IS("system"))
		return system(line);
	if (IS("popen"))
		return pclose(popen(line, "w"));
	if (IS("posix_spawn") || IS("posix_spawnp"))
		return spawn(IS("posix_spawn") ? posix_spawn : posix_spawnp, words);
	replace(way, words);
	return -1;
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return puts("execl execle execlp execv execve execvp execvpe fexecve execveat posix_spawn posix_spawnp "
			    "system popen") < 0;
	if (getenv("START_SET"))
		putenv(getenv("START_SET"));
	const int status = start(argv[1], argv + 2);

	if (status < 0)
		printf("%s: %m\n", argv[1]);
	else
		printf("%s: status %#x\n", argv[1], status);
	return 0;
}
