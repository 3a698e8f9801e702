#include "cli/doctor/slurm.h"

#include <elf.h>
#include <glob.h>
#include <strings.h>
#include <sys/wait.h>

#include "util/text.h"

#define SPACES " \t\r\n"
#define VERSION_SYMBOL "plugin_version"

enum {
	MOST_INCLUDES = 8,
	MOST_PLUGIN_SIZE = 16 << 20
};

struct search {
	struct plugin_line *line;
	char stack[PATH_MAX], plugin_dirs[PATH_MAX];
};

/* Gets a line's first word, and the rest. */
typedef void line_reader(struct search *search, const char *path, char *word, char *rest);

static void resolve(char resolved[PATH_MAX], const char *beside, const char *path)
{
	text_format(resolved, PATH_MAX, "%.*s%s", *path == '/' ? 0 : (int)(basename(beside) - beside), beside, path);
}

/* slurm.conf and plugstack.conf have the same comments and includes. */
static void read_lines(struct search *search, const char *path, line_reader *reader, unsigned depth)
{
	cleanup_fclose FILE *stream = fopen(path, "re");
	cleanup_free char *text = NULL;
	char pattern[PATH_MAX], *word, *rest;
	size_t size = 0;
	glob_t included;

	while (stream && getline(&text, &size, stream) > 0) {
		text[strcspn(text, "#\n")] = '\0';
		if (!(word = strtok_r(text, SPACES "=", &rest)) || !rest)
			continue;
		if (strcasecmp(word, "include") != 0) {
			reader(search, path, word, rest);
			continue;
		}
		word = strtok_r(NULL, SPACES, &rest);
		resolve(pattern, path, word ? word : "");
		if (!word || depth == MOST_INCLUDES || glob(pattern, 0, NULL, &included) != 0)
			continue;
		for (size_t i = 0; i < included.gl_pathc; i++)
			read_lines(search, included.gl_pathv[i], reader, depth + 1);
		globfree(&included);
	}
}

static void read_setting(struct search *search, const char *path, char *word, char *rest)
{
	const char *value = strtok_r(rest, SPACES "=\"", &rest);

	if (value && !strcasecmp(word, "PlugStackConfig"))
		resolve(search->stack, path, value);
	if (value && !strcasecmp(word, "PluginDir"))
		text_copy(search->plugin_dirs, sizeof search->plugin_dirs, value);
}

static void locate_plugin(const struct search *search, const char *name)
{
	char *path = search->line->path;

	for (const char *list = search->plugin_dirs; *name != '/' && *list; list += *list == ':') {
		text_format(path, PATH_MAX, "%.*s/%s", (int)strcspn(list, ":"), list, name);
		if (access(path, F_OK) == 0)
			return;
		list += strcspn(list, ":");
	}
	text_copy(path, PATH_MAX, name);
}

static void read_plugin(struct search *search, const char *path, char *word, char *rest)
{
	struct plugin_line *line = search->line;
	const char *name = strtok_r(rest, SPACES, &rest);

	if (line->found || !name || !text_starts_with(basename(name), "spank_miopen"))
		return;
	line->found = true;
	line->required = !strcasecmp(word, "required");
	text_copy(line->file, sizeof line->file, path);
	locate_plugin(search, name);
	for (const char *argument; (argument = strtok_r(NULL, SPACES, &rest));)
		names_add(&line->arguments, argument);
}

bool slurm_find_plugin(struct plugin_line *line)
{
	const char *const paths[] = { getenv("SLURM_CONF"), "/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf",
				      "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf" };
	/* Slurm's own default is in its binaries, so these are those of its packages and of a plain build. */
	struct search search = { .line = line,
				 .plugin_dirs = "/usr/lib64/slurm:/usr/lib/x86_64-linux-gnu/slurm-wlm:"
						"/usr/lib/x86_64-linux-gnu/slurm:/usr/local/lib/slurm" };

	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		if (!paths[i] || access(paths[i], R_OK) < 0)
			continue;
		resolve(search.stack, paths[i], "plugstack.conf");
		read_lines(&search, paths[i], read_setting, 0);
		text_copy(line->file, sizeof line->file, search.stack);
		read_lines(&search, search.stack, read_plugin, 0);
		return true;
	}
	return false;
}

void slurm_free_line(struct plugin_line *line)
{
	names_free(&line->arguments);
}

bool slurm_installed_release(struct slurm_release *release)
{
	char text[128] = "", *end;
	int fds[2];

	if (pipe2(fds, O_CLOEXEC) < 0)
		return false;

	const pid_t pid = fork();
	if (!pid) {
		dup2(fds[1], STDOUT_FILENO);
		execlp("sinfo", "sinfo", "-V", (char *)NULL);
		_exit(127);
	}
	close_fd(&fds[1]);

	const bool answered = read(fds[0], text, sizeof text - 1) > 0;
	close_fd(&fds[0]);
	if (pid > 0)
		waitpid(pid, NULL, 0);

	const unsigned long major = strtoul(text + strcspn(text, " "), &end, 10);
	return answered && *end == '.' &&
	       text_format(release->text, sizeof release->text, "%lu.%02lu", major, strtoul(end + 1, NULL, 10));
}

static bool get(struct bytes file, uint64_t offset, void *data, size_t size)
{
	if (offset > file.size || size > file.size - offset)
		return false;
	memcpy(data, file.data + offset, size);
	return true;
}

static bool get_section(struct bytes file, uint64_t number, Elf64_Shdr *section)
{
	Elf64_Ehdr header;

	return get(file, 0, &header, sizeof header) && !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
	       number < header.e_shnum &&
	       get(file, header.e_shoff + number * sizeof *section, section, sizeof *section);
}

static bool find_version(struct bytes file, uint32_t *version)
{
	Elf64_Shdr symbols = { 0 }, names, home;
	char name[sizeof VERSION_SYMBOL];
	Elf64_Sym symbol;

	for (uint64_t i = 0; symbols.sh_type != SHT_DYNSYM; i++)
		if (!get_section(file, i, &symbols))
			return false;
	if (!get_section(file, symbols.sh_link, &names))
		return false;
	for (uint64_t at = 0; at < symbols.sh_size && get(file, symbols.sh_offset + at, &symbol, sizeof symbol);
	     at += sizeof symbol)
		if (get(file, names.sh_offset + symbol.st_name, name, sizeof name) &&
		    !memcmp(name, VERSION_SYMBOL, sizeof name) && get_section(file, symbol.st_shndx, &home))
			return get(file, home.sh_offset + symbol.st_value - home.sh_addr, version, sizeof *version);
	return false;
}

int slurm_plugin_release(const char *path, struct slurm_release *release, struct error *err)
{
	cleanup(buffer_free) struct buffer content = { 0 };
	char real[PATH_MAX];
	uint32_t version;

	if (!realpath(path, real) || fs_read_file(AT_FDCWD, real, MOST_PLUGIN_SIZE, &content) < 0)
		return error_errno(err, errno, "cannot read the plugin %s", path);
	if (!find_version(buffer_bytes(&content), &version))
		return error_set(err, ENOEXEC, "%s is no plugin of Slurm's", path);
	text_format(release->text, sizeof release->text, "%u.%02u", version >> 16 & 0xff, version >> 8 & 0xff);
	return 0;
}
