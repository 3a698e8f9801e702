/* miopen/writer_options.h: what kind of file is to be written, and with what. */
#pragma once
#include "miopen/files.h"
#include "util/fs.h"

struct writer_options {
	enum file_kind kind;
	const struct dir *scratch; /* where SQLite builds a database, so that none is live where `fd` lies */
};
