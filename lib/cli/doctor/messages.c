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
static const struct {
	const char *texts[6];
	enum level level;
	bool foreign;
	const char *meaning, *remedy;
} known[] = {
	{ .texts = { "miopen-cache: strict mode", "as strict mode never runs cold" },
	  .level = LEVEL_FAULT,
	  .meaning = "strict mode stopped the program, as the cache was not fully warm",
	  .remedy = "run it with persist first" },
	{ .texts = { "no program here used MIOpen" },
	  .level = LEVEL_NOTE,
	  .meaning = "the cache saw no program use MIOpen on the step's first node",
	  .remedy =
		  "none is needed, unless one did: then see whether its container or launcher drops the environment" },
	{ .texts = { WITHOUT_SHIM },
	  .level = LEVEL_WARNING,
	  .meaning = "a program used MIOpen without the shim, so it was not warmed and its work is lost",
	  .remedy = "start it with miopen-cache exec, which puts LD_PRELOAD back; with shim=off, add library=PATH" },
	{ .texts = { WARMED_WITHOUT_SHIM },
	  .level = LEVEL_NOTE,
	  .meaning =
		  "a program used MIOpen without the shim, and got the entries of the build that the key library names",
	  .remedy = "make sure that library names the libMIOpen that this program loads" },
	{ .texts = { "overrode your " },
	  .level = LEVEL_NOTE,
	  .meaning = "the program names a lasting cache directory or disables the cache, which a mode overrides but "
		     "the site's "
		     "default does not",
	  .remedy = "give the job --miopen-cache=persist, or delete the line that sets that variable" },
	{ .texts = { "ran cold: the store has no kernels", "ran cold: name \"", " was empty; compiled " },
	  .level = LEVEL_NOTE,
	  .meaning = "the store had no kernels for this name, build of MIOpen, GPU or context",
	  .remedy = "if that line names what you meant, run once with persist" },
	{ .texts = { "ran cold: ", "this step runs without the cache" },
	  .level = LEVEL_WARNING,
	  .meaning = "the step was not warmed",
	  .remedy = "see the cause in that line, and run miopen-cache doctor on that node" },
	{ .texts = { "Incompatible plugin version" },
	  .level = LEVEL_FAULT,
	  .meaning = "a plugin was built for another release of Slurm",
	  .remedy = "an administrator must build it again" },
	{ .texts = { "unrecognized option '--miopen-cache" },
	  .level = LEVEL_FAULT,
	  .meaning = "Slurm has not loaded the plugin",
	  .remedy = "use miopen-cache run, or have an administrator add the plugin to plugstack.conf" },
	{ .texts = { "Missing system database file" },
	  .level = LEVEL_NOTE,
	  .foreign = true,
	  .meaning = "AMD's optional file of compiled kernels is unusable, which costs only compiling time",
	  .remedy = "none is needed: with persist, each kernel is compiled once for all later jobs" },
	{ .texts = { "invalid target ID", "is not a recognized processor", "unknown target CPU",
		     "unsupported HIP gpu architecture", "Unsupported device architecture" },
	  .level = LEVEL_FAULT,
	  .foreign = true,
	  .meaning = "this ROCm's compiler or MIOpen does not know the GPU",
	  .remedy =
		  "use a newer ROCm, or a framework built with one; a wheel brings its own, whatever the system has" },
	{ .texts = { "hipErrorNoBinaryForGpu", "hipErrorInvalidDeviceFunction", "invalid device function",
		     "no kernel image is available" },
	  .level = LEVEL_FAULT,
	  .foreign = true,
	  .meaning = "the program or a library was not built for this GPU",
	  .remedy = "install a build for this GPU, and check HSA_OVERRIDE_GFX_VERSION" },
	{ .texts = { "Code object build failed", "HIPRTC_ERROR_COMPILATION", "Error Building OpenCL Program" },
	  .level = LEVEL_FAULT,
	  .foreign = true,
	  .meaning = "a kernel failed to compile, which no cache can cure",
	  .remedy =
		  "read the compiler's errors above that line; often MIOpen is older than the GPU, or its headers are "
		  "missing" },
	{ .texts = { "Unable to load file", "Unable to read system database" },
	  .level = LEVEL_FAULT,
	  .foreign = true,
	  .meaning = "MIOpen's system directory lacks a model or a database",
	  .remedy = "unset MIOPEN_SYSTEM_DB_PATH, or make a complete directory with miopen-cache export --sysdb "
		    "--system DIR" },
	{ .texts = { "database disk image is malformed", "file is not a database" },
	  .level = LEVEL_FAULT,
	  .meaning = "a database is damaged, as happens when nodes share one",
	  .remedy = USE_THE_CACHE },
	{ .texts = { "Possible database corruption", "BZ2_bzBuffToBuffDecompress" },
	  .level = LEVEL_FAULT,
	  .meaning = "a stored kernel is damaged, and MIOpen never replaces it",
	  .remedy = VERIFY_OR_IMPORT },
	{ .texts = { "Timeout while waiting for Database", "database is locked" },
	  .level = LEVEL_FAULT,
	  .meaning = "too many processes share one database",
	  .remedy = USE_THE_CACHE },
	{ .texts = { "Db lock has failed to lock", "miopen-lockfiles" },
	  .level = LEVEL_FAULT,
	  .meaning = "MIOpen cannot take a lock file, which may be another user's",
	  .remedy = "run with --miopen-cache=persist, or set TMPDIR to a directory of your own" },
	{ .texts = { "database or disk is full", "No space left on device", "Disk quota exceeded" },
	  .level = LEVEL_FAULT,
	  .meaning = "a file system or a quota is full",
	  .remedy = "make room there; miopen-cache doctor shows the store's and the node's space" },
	{ .texts = { "disk I/O error", "locking protocol" },
	  .level = LEVEL_FAULT,
	  .meaning = "a database lies on a file system that SQLite cannot work on",
	  .remedy = USE_THE_CACHE },
	{ .texts = { "Cannot open database file", "unable to open database file",
		     "attempt to write a readonly database", "File is unwritable", "Temp file is unwritable",
		     "Failed to store record to find-db" },
	  .level = LEVEL_FAULT,
	  .meaning = "MIOpen cannot write its cache, which may be another user's, or read-only",
	  .remedy = USE_THE_CACHE },
	{ .texts = { "Bad algorithm", "Ill-formed record", "Ill-formed file", "Ill-formed legacy" },
	  .level = LEVEL_FAULT,
	  .meaning = "a line of a find or perf database is torn",
	  .remedy = VERIFY_OR_IMPORT },
	{ .texts = { "db.txt.temp" },
	  .level = LEVEL_FAULT,
	  .meaning = "processes on several nodes rewrote one find or perf database",
	  .remedy = USE_THE_CACHE },
	{ .texts = { "File is unreadable" },
	  .level = LEVEL_NOTE,
	  .foreign = true,
	  .meaning = "MIOpen has no system database for this GPU, so it must search more",
	  .remedy = "none is needed: with persist, each search is made once for all later jobs" },
	{ .texts = { "workspace required" },
	  .level = LEVEL_NOTE,
	  .foreign = true,
	  .meaning = "the framework offered less memory than some solvers need",
	  .remedy = "none is needed: MIOpen takes another solver" },
	{ .texts = { "No suitable algorithm was found", "No invoker was registered" },
	  .level = LEVEL_FAULT,
	  .foreign = true,
	  .meaning = "no solver could run a convolution",
	  .remedy = "look for an earlier error, and unset MIOPEN_DEBUG_ variables that take solvers away" },
	{ .texts = { "hipErrorOutOfMemory", "HIP out of memory" },
	  .level = LEVEL_FAULT,
	  .foreign = true,
	  .meaning = "the GPU ran out of memory",
	  .remedy = "use a smaller batch" },
};

_Static_assert(COUNT_OF(known) <= MESSAGES_MOST_KINDS, "each kind needs a sighting");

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
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		for (size_t j = 0; j < COUNT_OF(known[i].texts) && known[i].texts[j]; j++) {
			const char *found = strstr(messages->line, known[i].texts[j]);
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
	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (messages->seen[i].count &&
		    (!strcmp(known[i].texts[0], WITHOUT_SHIM) || !strcmp(known[i].texts[0], WARMED_WITHOUT_SHIM)))
			return true;
	return false;
}

unsigned messages_explain(struct messages *messages, struct findings *findings)
{
	unsigned count = 0;

	if (messages->length)
		messages_feed(messages, bytes_of("\n"));
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		const struct sighting *sighting = &messages->seen[i];
		char more[64] = "";

		if (!sighting->count)
			continue;
		if (sighting->count > 1)
			text_format(more, sizeof more, " and %" PRIu64 " more", sighting->count - 1);

		struct finding *finding =
			findings_add(findings, known[i].level, "log", "%s (line %" PRIu64 "%s: \"%s\")",
				     known[i].meaning, sighting->first_line, more, sighting->quotation);
		findings_remedy(finding, "%s", known[i].remedy);
		finding->foreign = known[i].foreign;
		count++;
	}
	return count;
}
