/* cli/show.h: how the commands word what they have in common, for people and in JSON. */
#pragma once
#include "miopen/library.h"
#include "node/report.h"
#include "util/json.h"

/* Prints a line to standard output, made printable. */
void show_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct phrase {
	char text[256];
};

/* "12 kernels, 1 find record", or "nothing". */
struct phrase show_counts(const struct counts *counts);

/* With a `name` they are an object of their own, else fields of the open one. */
void show_counts_json(struct json *json, const char *name, const struct counts *counts);

/* A context's switches, or words for having none. */
const char *show_switches(const char *switches);

/* "1 entry", "2 entries". */
struct phrase show_entries(uint64_t count);

/* "build 3fa9c1d2 (MIOpen 3.4.0)". */
struct phrase show_build(const struct build *build, int id_digits);

/* "2026-03-02 14:07 by alice, job 81234", in local time. */
struct phrase show_origin(const struct origin *origin);

/* `origin` may be NULL. */
void show_origin_json(struct json *json, const char *name, const struct origin *origin);

/* A key as record_describe() words it, uncut. It lasts until the next call. */
const char *show_key(enum file_kind kind, struct bytes key);
