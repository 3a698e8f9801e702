#include "cli/this_step.h"

#include "transfer/outbox.h"
#include "transfer/process.h"
#include "util/text.h"

/* The variable may have outlived its step, or have entered a container that lacks the directory. */
static bool open_step(struct rundir *run, struct step *step)
{
	const char *path = getenv(RUN_VARIABLE);
	struct error err;

	settings_init(&step->settings);
	return path && *path == '/' && rundir_open_own(&run->top, &(struct dir){ .fd = AT_FDCWD }, path, &err) == 0 &&
	       rundir_read_settings(run, step, &err) == 0 && dir_open_at(&run->work, &run->top, "work", &err) == 0;
}

/* The step's relative paths start where it was submitted, and the command's own where it runs. */
static int anchor(const char *list, const char *directory, char anchored[PATH_MAX], struct error *err)
{
	char template[PATH_MAX];
	bool whole = true;

	*anchored = '\0';
	while (template_next(&list, template)) {
		const bool is_relative = *template != '/' && !text_starts_with(template, "%h") &&
					 !text_starts_with(template, "~/") && strcmp(template, "~") != 0;

		whole &= text_append(anchored, PATH_MAX, "%s", *anchored ? ":" : "");
		for (const char *at = directory; is_relative && *at; at++)
			whole &= *at != ':' && text_append(anchored, PATH_MAX, "%s%c", *at == '%' ? "%" : "", *at);
		whole &= text_append(anchored, PATH_MAX, "%s%s", is_relative && *directory ? "/" : "", template);
	}
	return whole ? 0
		     : error_set(err, EINVAL,
				 "the step has a relative path that starts in %s, which is too long or has a ':'; give "
				 "the step an absolute one",
				 directory);
}

static int apply_paths(struct settings *settings, enum key key, const struct step *step,
		       const struct template_context *context, struct error *err)
{
	const bool starts_here = !strcmp(step->context.directory, context->directory);
	char list[PATH_MAX], anchored[PATH_MAX];

	settings_format(&step->settings, key, list);
	if (anchor(list, starts_here ? "" : step->context.directory, anchored, err) < 0)
		return -1;
	return settings_set(settings, key, anchored, FROM_STEP, NULL, err);
}

int this_step_apply(struct settings *settings, struct template_context *context, struct error *err)
{
	cleanup_rundir struct rundir run = RUNDIR_CLOSED;
	static struct step step;

	step.context = *context;
	if (!open_step(&run, &step))
		return 0;
	if (apply_paths(settings, KEY_STORE, &step, context, err) < 0 ||
	    apply_paths(settings, KEY_SEED, &step, context, err) < 0)
		return -1;
	text_copy(step.context.directory, sizeof step.context.directory, context->directory);
	*context = step.context;
	/* A name that nobody chose must not narrow the commands that cover all names. */
	if (!strcmp(settings->name, step.settings.name))
		return 0;
	return settings_set(settings, KEY_NAME, step.settings.name, FROM_STEP, NULL, err);
}

bool this_step_count(struct step_counts *counts)
{
	cleanup_rundir struct rundir run = RUNDIR_CLOSED;
	static struct step step;

	if (!open_step(&run, &step))
		return false;
	*counts = (struct step_counts){ .mode = (enum mode)step.settings.mode,
					.tally = process_tally(&run),
					.saved = outbox_saved(&run) };
	return true;
}
