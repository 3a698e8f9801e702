/* protocol/hello.h: what the shim and the agent tell each other. The shim is part of the agent's own program, so both
 * always have the same version of this. Declarations only: the shim links nothing.
 *
 * A process makes RUN/processes/NAME, writes a `struct hello` there, and keeps that file locked and mapped for as long
 * as it or a forked child lives. Then it sends a `struct request` to RUN/socket, and waits for a `struct answer`.
 */
#pragma once

#include <stdint.h>

#define PRELOAD_VARIABLE "LD_PRELOAD"
#define RUN_VARIABLE "MIOPEN_CACHE_RUN"
#define DB_VARIABLE "MIOPEN_USER_DB_PATH"
#define KERNELS_VARIABLE "MIOPEN_CUSTOM_CACHE_DIR"
#define SYSTEM_VARIABLE "MIOPEN_SYSTEM_DB_PATH"
#define DISABLE_VARIABLE "MIOPEN_DISABLE_CACHE"
#define COMPILER_CACHE_VARIABLE "AMD_COMGR_CACHE_DIR"
/* The system directory that we exported, which need not be below the run directory. */
#define OUR_SYSTEM_VARIABLE "MIOPEN_CACHE_SYSDB"
/* Before the name of a variable that we replaced: the user's own value. */
#define KEPT_PREFIX "MIOPEN_CACHE_KEPT_"
/* The user's own entries of LD_PRELOAD, for Apptainer to pass on. */
#define HOST_PRELOAD_VARIABLE "MIOPEN_CACHE_HOST_PRELOAD"
/* The task's cache, for APPTAINER_SCRIPT. */
#define TASK_CACHE_VARIABLE "MIOPEN_CACHE_TASK_DIR"
/* MIOpen's compilers read these themselves, at each compile. */
#define COMPILER_VARIABLES \
	"HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND", "AMD_COMGR_DRIVER_OPTIONS_APPEND"
/* Makes a GPU pose as another. */
#define GPU_VARIABLE "HSA_OVERRIDE_GFX_VERSION"
/* Slurm's number of the task on its node. */
#define TASK_VARIABLE "SLURM_LOCALID"

/* In the run directory. */
#define SOCKET_FILE "socket"
#define TERMS_FILE "terms"
/* Sets the variables inside a container, where Apptainer would not evaluate our forms of them. */
#define APPTAINER_SCRIPT "apptainer.sh"
#define APPTAINER_SCRIPT_INSIDE "/.singularity.d/env/99-miopen-cache.sh"
#define CACHES_DIR "caches"
#define PROCESSES_DIR "processes"
#define COMPILER_CACHE_DIR "comgr"
/* Nothing can be written there. MIOpen prints the name when it fails. */
#define CLOSED_DIR "strict-mode-never-runs-cold--start-this-program-with-miopen-cache-exec-or-give-library"
/* In a process's directory. */
#define HELLO_FILE "hello"
#define CACHE_DIR "cache"
#define SYSTEM_DIR "system"
#define TEMPORARY_DIR "tmp"
#define GIVEN_DIR "at-hello"
/* After the name of a kernel database: an empty file which says that it refuses new kernels. */
#define GUARDED_SUFFIX ".guarded"

/* Where Debian's MIOpen 7 has its system directory. */
#define FIXED_SYSTEM_PATH "/usr/share/miopen/db"

/* The calls of MIOpen's API that change a search. Each becomes a word NAME=VALUE, or NAME.ATTRIBUTE=VALUE. */
#define CALL_ATTRIBUTE "miopenSetConvolutionAttribute"
#define CALL_FIND_MODE "miopenSetConvolutionFindMode"
#define CALL_TUNING_POLICY "miopenSetTuningPolicy"
#define CALL_WORKSPACE_LIMIT "miopenSetFindOptionWorkspaceLimit"

enum {
	HELLO_PATH_SIZE = 1024,
	HELLO_WORDS_SIZE = 28 << 10,
	REQUEST_NAME_SIZE = 64,
	/* A file of records whose time of change has these nanoseconds holds nothing but what we wrote. */
	UNTOUCHED_NS = 20170701,
};

/* What a shim must know when no agent answers. */
struct terms {
	uint32_t wait_ms;
	uint32_t strict, by_default;
};

enum hello_flag {
	HELLO_OVERFLOW = 1 << 0,	/* `words` lacks some */
	HELLO_UNSEEN_CALLS = 1 << 1,	/* the API could not be watched */
	HELLO_LOCKS_ELSEWHERE = 1 << 2, /* MIOpen finds its temporary directory in a way that the shim cannot answer */
	HELLO_SECOND_LIBRARY = 1 << 3,	/* the process has loaded another build too */
	HELLO_COPIED_RECORDS = 1 << 4,	/* a task's cache has been given the results of another process */
	HELLO_RETURNED = 1 << 5,	/* no agent answered, so the shim has copied the results of a tuning back */
	HELLO_WITHOUT_SHIM = 1 << 6,	/* the agent wrote this, for a task's cache */
	HELLO_TUNES = 1 << 7,		/* it has asked the API for a tuning, which counts as a forced search */
};

struct hello {
	uint32_t layout; /* HELLO_LAYOUT */
	uint32_t flags;
	uint64_t loads; /* kernels that MIOpen has loaded, compiled or not */
	/* `words` are NAME=VALUE, each ended by a NUL. Of a variable, the first counts. Those from `first_size` on came
	 * after the hello: each is there before MIOpen can act on it. */
	uint32_t first_size, size;
	char build[72]; /* the GNU build id in hexadecimal, or empty */
	/* Real paths as the process sees them, or empty. */
	char library[HELLO_PATH_SIZE], named_system[HELLO_PATH_SIZE], system_beside[HELLO_PATH_SIZE];
	char words[HELLO_WORDS_SIZE];
};

#define HELLO_LAYOUT (0x48000000u + (uint32_t)sizeof(struct hello))

/* A container's paths mean nothing outside, so a hello comes with descriptors, in this order. */
enum hello_fd {
	FD_LIBRARY,
	FD_USER_NAMESPACE,
	FD_TASK_RECORDS,  /* MIOPEN_USER_DB_PATH, if that is ours */
	FD_NAMED_RECORDS, /* the user's own value of it */
	FD_NAMED_KERNELS, /* the user's own MIOPEN_CUSTOM_CACHE_DIR */
	FD_HOME_RECORDS,  /* ~/.config/miopen */
	FD_NAMED_SYSTEM,  /* MIOPEN_SYSTEM_DB_PATH */
	FD_SYSTEM_BESIDE, /* ../share/miopen/db from the library's directory */
	FD_FIXED_SYSTEM,
	HELLO_FDS
};

enum request_kind {
	REQUEST_HELLO = 1,
	REQUEST_GOODBYE, /* a process that may have tuned is about to exit */
	REQUEST_CACHE,	 /* warm RUN/caches/NAME for programs without the shim. Their variables follow, as words */
};

struct request {
	uint32_t kind;
	uint32_t fds; /* bit N is set if descriptor N of `enum hello_fd` comes with it */
	char name[REQUEST_NAME_SIZE];
};

enum answer_flag {
	ANSWER_CACHE = 1 << 0,	   /* use CACHE_DIR; else the user's own variables stand */
	ANSWER_SYSTEM = 1 << 1,	   /* use SYSTEM_DIR */
	ANSWER_SYSDB = 1 << 2,	   /* the system directory that we exported suits this build */
	ANSWER_TEMPORARY = 1 << 3, /* use TEMPORARY_DIR */
	ANSWER_FORCED = 1 << 4,	   /* its search is forced, so it says goodbye in any case */
	ANSWER_REFUSED = 1 << 5,   /* `strict` ends the process, and the step's report says why */
};

struct answer {
	uint32_t flags;
};
