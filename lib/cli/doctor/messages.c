#include "cli/doctor/messages.h"

#include <inttypes.h>

#include "util/cleanup.h"
#include "util/text.h"

#define USE_THE_CACHE "run with --miopen-cache=persist, which gives each process databases of its own"
#define WITHOUT_SHIM "a program without the shim ran cold"
#define WARMED_WITHOUT_SHIM "for programs without the shim, compiled"
#define VERIFY_OR_IMPORT \
	"if the job used the cache, run miopen-cache verify --repair; " \
	"else miopen-cache import saves what is sound of the old files"

/* A line is of the first kind that it has a text of, so the more telling kinds come first. */
static const struct kind {
	const char *texts[6];
	enum level level;
	bool foreign;
	const char *meaning, *remedy;
} kinds[] = {
	{ { "miopen-cache: strict mode", "as strict mode never runs cold" },
	  LEVEL_FAULT,
	  false,
	  "strict mode stopped the program, as the cache was not fully warm",
	  "run it with persist first" },
	{ { "no program here used MIOpen" },
	  LEVEL_NOTE,
	  false,
	  "the cache saw no program use MIOpen on the step's first node",
	  "none is needed, unless one did: then see whether its container or launcher drops the environment" },
	{ { WITHOUT_SHIM },
	  LEVEL_WARNING,
	  false,
	  "a program used MIOpen without the shim, so it was not warmed and its work is lost",
	  "start it with miopen-cache exec, which puts LD_PRELOAD back; with shim=off, add library=PATH" },
	{ { WARMED_WITHOUT_SHIM },
	  LEVEL_NOTE,
	  false,
	  "a program used MIOpen without the shim, and got the entries of the build that the key library names",
	  "make sure that library names the libMIOpen that this program loads" },
	{ { "overrode your " },
	  LEVEL_NOTE,
	  false,
	  "the program names a lasting cache directory or disables the cache, which a mode overrides but the site's "
	  "default does not",
	  "give the job --miopen-cache=persist, or delete the line that sets that variable" },
	{ { "ran cold: the store has no kernels", "ran cold: name \"", " was empty; compiled " },
	  LEVEL_NOTE,
	  false,
	  "the store had no kernels for this name, build of MIOpen, GPU or context",
	  "if that line names what you meant, run once with persist" },
	{ { "ran cold: ", "this step runs without the cache" },
	  LEVEL_WARNING,
	  false,
	  "the step was not warmed",
	  "see the cause in that line, and run miopen-cache doctor on that node" },
	{ { "Incompatible plugin version" },
	  LEVEL_FAULT,
	  false,
	  "a plugin was built for another release of Slurm",
	  "an administrator must build it again" },
	{ { "unrecognized option '--miopen-cache" },
	  LEVEL_FAULT,
	  false,
	  "Slurm has not loaded the plugin",
	  "use miopen-cache run, or have an administrator add the plugin to plugstack.conf" },
	{ { "Missing system database file" },
	  LEVEL_NOTE,
	  true,
	  "AMD's optional file of compiled kernels is unusable, which costs only compiling time",
	  "none is needed: with persist, each kernel is compiled once for all later jobs" },
	{ { "invalid target ID", "is not a recognized processor", "unknown target CPU",
	    "unsupported HIP gpu architecture", "Unsupported device architecture" },
	  LEVEL_FAULT,
	  true,
	  "this ROCm's compiler or MIOpen does not know the GPU",
	  "use a newer ROCm, or a framework built with one; a wheel brings its own, whatever the system has" },
	{ { "hipErrorNoBinaryForGpu", "hipErrorInvalidDeviceFunction", "invalid device function",
	    "no kernel image is available" },
	  LEVEL_FAULT,
	  true,
	  "the program or a library was not built for this GPU",
	  "install a build for this GPU, and check HSA_OVERRIDE_GFX_VERSION" },
	{ { "Code object build failed", "HIPRTC_ERROR_COMPILATION", "Error Building OpenCL Program" },
	  LEVEL_FAULT,
	  true,
	  "a kernel failed to compile, which no cache can cure",
	  "read the compiler's errors above that line; often MIOpen is older than the GPU, or its headers are "
	  "missing" },
	{ { "Unable to load file", "Unable to read system database" },
	  LEVEL_FAULT,
	  true,
	  "MIOpen's system directory lacks a model or a database",
	  "unset MIOPEN_SYSTEM_DB_PATH, or make a complete directory with miopen-cache export --sysdb --system DIR" },
	{ { "database disk image is malformed", "file is not a database" },
	  LEVEL_FAULT,
	  false,
	  "a database is damaged, as happens when nodes share one",
	  USE_THE_CACHE },
	{ { "Possible database corruption", "BZ2_bzBuffToBuffDecompress" },
	  LEVEL_FAULT,
	  false,
	  "a stored kernel is damaged, and MIOpen never replaces it",
	  VERIFY_OR_IMPORT },
	{ { "Timeout while waiting for Database", "database is locked" },
	  LEVEL_FAULT,
	  false,
	  "too many processes share one database",
	  USE_THE_CACHE },
	{ { "Db lock has failed to lock", "miopen-lockfiles" },
	  LEVEL_FAULT,
	  false,
	  "MIOpen cannot take a lock file, which may be another user's",
	  "run with --miopen-cache=persist, or set TMPDIR to a directory of your own" },
	{ { "database or disk is full", "No space left on device", "Disk quota exceeded" },
	  LEVEL_FAULT,
	  false,
	  "a file system or a quota is full",
	  "make room there; miopen-cache doctor shows the store's and the node's space" },
	{ { "disk I/O error", "locking protocol" },
	  LEVEL_FAULT,
	  false,
	  "a database lies on a file system that SQLite cannot work on",
	  USE_THE_CACHE },
	{ { "Cannot open database file", "unable to open database file", "attempt to write a readonly database",
	    "File is unwritable", "Temp file is unwritable", "Failed to store record to find-db" },
	  LEVEL_FAULT,
	  false,
	  "MIOpen cannot write its cache, which may be another user's, or read-only",
	  USE_THE_CACHE },
	{ { "Bad algorithm", "Ill-formed record", "Ill-formed file", "Ill-formed legacy" },
	  LEVEL_FAULT,
	  false,
	  "a line of a find or perf database is torn",
	  VERIFY_OR_IMPORT },
	{ { "db.txt.temp" },
	  LEVEL_FAULT,
	  false,
	  "processes on several nodes rewrote one find or perf database",
	  USE_THE_CACHE },
	{ { "File is unreadable" },
	  LEVEL_NOTE,
	  true,
	  "MIOpen has no system database for this GPU, so it must search more",
	  "none is needed: with persist, each search is made once for all later jobs" },
	{ { "workspace required" },
	  LEVEL_NOTE,
	  true,
	  "the framework offered less memory than some solvers need",
	  "none is needed: MIOpen takes another solver" },
	{ { "No suitable algorithm was found", "No invoker was registered" },
	  LEVEL_FAULT,
	  true,
	  "no solver could run a convolution",
	  "look for an earlier error, and unset MIOPEN_DEBUG_ variables that take solvers away" },
	{ { "hipErrorOutOfMemory", "HIP out of memory" },
	  LEVEL_FAULT,
	  true,
	  "the GPU ran out of memory",
	  "use a smaller batch" },
};

_Static_assert(COUNT_OF(kinds) <= MESSAGES_MOST_KINDS, "each kind needs a sighting");

/* MIOpen's informative levels name files and locks where nothing is wrong. */
static bool is_chatter(const char *line)
{
	return strstr(line, "MIOpen(") && (strstr(line, "): Info") || strstr(line, "): Trace"));
}

static void judge_line(struct messages *messages)
{
	messages->line[messages->length] = '\0';
	if (is_chatter(messages->line))
		return;
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		for (size_t j = 0; j < COUNT_OF(kinds[i].texts) && kinds[i].texts[j]; j++) {
			const char *found = strstr(messages->line, kinds[i].texts[j]);
			struct sighting *sighting = &messages->seen[i];

			if (!found)
				continue;
			sighting->count += sighting->last_line <= messages->lines;
			sighting->last_line = messages->lines + 1;
			if (!sighting->first_line) {
				sighting->first_line = messages->lines + 1;
				text_format(sighting->quotation, sizeof sighting->quotation, "%.*s",
					    (int)strcspn(found, "\r"), found);
			}
			return;
		}
	}
}

void messages_feed(struct messages *messages, struct bytes output)
{
	enum {
		OVERLAP = 64 /* longer than any text */
	};

	for (size_t i = 0; i < output.size; i++) {
		if (output.data[i] == '\n') {
			judge_line(messages);
			messages->lines++;
			messages->length = 0;
			continue;
		}
		/* Progress bars make lines without end. */
		if (messages->length == sizeof messages->line - 1) {
			judge_line(messages);
			memmove(messages->line, messages->line + messages->length - OVERLAP, OVERLAP);
			messages->length = OVERLAP;
		}
		/* Leaving NULs out also makes UTF-16 readable. */
		if (output.data[i])
			messages->line[messages->length++] = (char)output.data[i];
	}
}

bool messages_have_program_without_shim(const struct messages *messages)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (messages->seen[i].count &&
		    (!strcmp(kinds[i].texts[0], WITHOUT_SHIM) || !strcmp(kinds[i].texts[0], WARMED_WITHOUT_SHIM)))
			return true;
	return false;
}

unsigned messages_explain(struct messages *messages, struct findings *findings)
{
	unsigned count = 0;

	if (messages->length)
		messages_feed(messages, bytes_of("\n"));
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		const struct sighting *sighting = &messages->seen[i];
		char more[64] = "";

		if (!sighting->count)
			continue;
		if (sighting->count > 1)
			text_format(more, sizeof more, " and %" PRIu64 " more", sighting->count - 1);

		struct finding *finding =
			findings_add(findings, kinds[i].level, "log", "%s (line %" PRIu64 "%s: \"%s\")",
				     kinds[i].meaning, sighting->first_line, more, sighting->quotation);
		findings_remedy(finding, "%s", kinds[i].remedy);
		finding->foreign = kinds[i].foreign;
		count++;
	}
	return count;
}
