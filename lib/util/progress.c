#include "util/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/text.h"

#define ERASE_TO_END "\033[K"
#define FULL_BAR "##############################"

enum {
	QUIET_MS = 250,
	REDRAW_MS = 100
};

void progress_start(struct progress *progress, const char *label, uint64_t total)
{
	const char *terminal = getenv("TERM");

	progress_clear(progress);
	*progress = (struct progress){ .label = label, .total = total, .next_draw = clock_ms() + QUIET_MS };
	progress->on_terminal = isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
}

static void draw(const struct progress *progress)
{
	const double part = progress->done < progress->total ? (double)progress->done / (double)progress->total : 1;
	const int width = (int)strlen(FULL_BAR);
	struct winsize window = { 0 };
	char line[160];

	text_format(line, sizeof line, "%s %3d%% of %s [%-*.*s]", progress->label, (int)(part * 100),
		    text_size(progress->total).text, width, (int)(part * width), FULL_BAR);
	/* A line that wraps could not be overwritten. */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, "\r%.*s" ERASE_TO_END, window.ws_col ? window.ws_col - 1 : (int)sizeof line, line);
}

void progress_add(struct progress *progress, uint64_t bytes)
{
	progress->done += bytes;
	if (!progress->on_terminal || clock_ms() < progress->next_draw)
		return;
	draw(progress);
	progress->drawn = true;
	progress->next_draw = clock_ms() + REDRAW_MS;
}

void progress_clear(struct progress *progress)
{
	if (progress->drawn)
		fputs("\r" ERASE_TO_END, stderr);
	progress->drawn = false;
}
