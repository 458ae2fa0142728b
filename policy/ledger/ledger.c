#include "policy/ledger/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/file.h"
#include "lib/jspan.h"
#include "lib/text.h"

#define LEDGER_FORMAT 1
#define MAP_SIZE (sizeof(size_t) > 4 ? 16 * KIB * MIB : KIB * MIB)
#define MAX_READERS 1024
#define READERS_CHECKED_EVERY 64 /* commits; it takes a system call for each process */
#define MAX_KEY 500
#define ROW_OVERHEAD 12
#define LOCK_FILE_BYTES (64 * MAX_READERS + 4 * KIB)
#define RESERVE ((off_t)(256 * KIB))

struct ledger {
	char *directory;
	MDB_env *env;
	MDB_dbi rows;
	MDB_txn *spare_reader;
	uint64_t readable; /* the latest commit that was seen to be */
	int lock_fd;       /* LMDB's own write lock has no deadline, so this one is taken first */
	int data_fd;       /* LMDB's */
	bool writing;
	struct error cause; /* why a transaction last broke */
};

bool txn_break(struct txn *txn, const char *format, ...)
{
	struct error cause;
	va_list values;

	if (txn->broken)
		return false;
	va_start(values, format);
	vsnprintf(cause.text, sizeof(cause.text), format, values);
	va_end(values);
	txn->broken = true;
	return fail(&txn->ledger->cause, "the ledger in %s: %s", txn->ledger->directory,
		    cause.text);
}

static bool check(struct txn *txn, int status)
{
	if (status == MDB_INVALID || status == MDB_CORRUPTED || status == MDB_PAGE_NOTFOUND)
		return txn_break(txn, "data.mdb is damaged; restore it from a backup");
	return status == 0 ||
	       (status != MDB_NOTFOUND && txn_break(txn, "%s", mdb_strerror(status)));
}

struct txn txn_read(struct ledger *ledger)
{
	struct txn txn = {.ledger = ledger, .handle = take(&ledger->spare_reader)};

	check(&txn, txn.handle ? mdb_txn_renew(txn.handle)
			       : mdb_txn_begin(ledger->env, NULL, MDB_RDONLY, &txn.handle));
	return txn;
}

/* How much of data.mdb its pages take up. */
static off_t length_in_use(const struct ledger *ledger)
{
	MDB_envinfo info;
	MDB_stat layout;

	mdb_env_info(ledger->env, &info);
	mdb_env_stat(ledger->env, &layout);
	return (off_t)(info.me_last_pgno + 1) * layout.ms_psize;
}

/* In a page that was cut short, LMDB would simply not find the rows. */
static bool check_length(struct txn *txn)
{
	off_t needed = length_in_use(txn->ledger);
	struct stat file;

	return check(txn, fstat(txn->ledger->data_fd, &file) ? errno : 0) &&
	       (file.st_size >= needed ||
		txn_break(txn, "data.mdb was cut short; restore it from a backup"));
}

/*
 * Keeps room past the last page, so that a person can stop or deny once the disk is full. It also
 * covers last pages that LMDB counts but never writes, which would look like a cut.
 */
static bool keep_reserve(const struct ledger *ledger)
{
	off_t used = length_in_use(ledger), wanted = used + RESERVE;
	struct stat file;

	return (fstat(ledger->data_fd, &file) == 0 && file.st_size >= wanted &&
		file.st_blocks * S_BLKSIZE >= wanted) ||
	       posix_fallocate(ledger->data_fd, used, RESERVE) == 0;
}

static size_t count_rows(const struct txn *txn)
{
	MDB_stat layout = {0};

	mdb_stat(txn->handle, txn->ledger->rows, &layout);
	return layout.ms_entries;
}

struct txn txn_write(struct ledger *ledger)
{
	struct txn txn = {.ledger = ledger};

	if (ledger->writing)
		fatal("two write transactions were begun");
	if (!fd_lock(ledger->lock_fd, "the ledger", &ledger->cause)) {
		txn.broken = true;
		return txn;
	}
	txn.writing = ledger->writing = true;
	/* A reader that was killed would keep old pages from being reused. */
	if (ledger_version(ledger) % READERS_CHECKED_EVERY == 0)
		mdb_reader_check(ledger->env, NULL);
	int status = mdb_txn_begin(ledger->env, NULL, 0, &txn.handle);

	if (check(&txn, status == EACCES ? EROFS : status) && check_length(&txn))
		txn.most_rows = keep_reserve(ledger) ? SIZE_MAX : count_rows(&txn);
	return txn;
}

void txn_abort(struct txn *txn)
{
	MDB_txn *handle = take(&txn->handle);

	if (handle && !txn->writing && !txn->broken && !txn->ledger->spare_reader) {
		mdb_txn_reset(handle);
		txn->ledger->spare_reader = handle;
	} else if (handle) {
		mdb_txn_abort(handle);
	}
	if (txn->writing) {
		fd_unlock(txn->ledger->lock_fd);
		txn->ledger->writing = txn->writing = false;
	}
	txn->broken = true;
}

bool txn_end(struct txn *txn, struct error *error)
{
	if (txn->writing && !txn->broken &&
	    check(txn, count_rows(txn) > txn->most_rows ? ENOSPC : 0) &&
	    check(txn, mdb_txn_commit(take(&txn->handle))))
		keep_reserve(txn->ledger);
	bool sound = !txn->broken;
	txn_abort(txn);
	return sound || fail(error, "%s", txn->ledger->cause.text);
}

struct full_key {
	char bytes[1 + MAX_KEY + 1];
	MDB_val value;
};

static bool make_key(struct txn *txn, enum table table, const char *key, struct full_key *full)
{
	size_t length = strlen(key);

	if (txn->broken || length > MAX_KEY)
		return txn_break(txn, "a key is too long");
	full->bytes[0] = (char)table;
	memcpy(full->bytes + 1, key, length + 1);
	full->value = (MDB_val){1 + length, full->bytes};
	return true;
}

struct span ledger_get(struct txn *txn, enum table table, const char *key)
{
	struct full_key full;
	MDB_val value;

	if (make_key(txn, table, key, &full) &&
	    check(txn, mdb_get(txn->handle, txn->ledger->rows, &full.value, &value)))
		return (struct span){value.mv_data, value.mv_size};
	return NO_SPAN;
}

static int64_t size_of(const char *key, struct span value)
{
	return value.ptr ? (int64_t)(strlen(key) + value.len + ROW_OVERHEAD) : 0;
}

void ledger_put(struct txn *txn, enum table table, const char *key, struct span value)
{
	MDB_val stored = {value.len, (void *)value.ptr};
	struct full_key full;

	txn->growth += size_of(key, value) - size_of(key, ledger_get(txn, table, key));
	if (make_key(txn, table, key, &full))
		check(txn, mdb_put(txn->handle, txn->ledger->rows, &full.value, &stored, 0));
}

void ledger_delete(struct txn *txn, enum table table, const char *key)
{
	struct full_key full;

	txn->growth -= size_of(key, ledger_get(txn, table, key));
	if (make_key(txn, table, key, &full))
		check(txn, mdb_del(txn->handle, txn->ledger->rows, &full.value, NULL));
}

bool ledger_is_crowded(struct txn *txn)
{
	MDB_stat tree;

	return !txn->broken && check(txn, mdb_stat(txn->handle, txn->ledger->rows, &tree)) &&
	       tree.ms_branch_pages + tree.ms_leaf_pages + tree.ms_overflow_pages >
		       MAP_SIZE / 4 * 3 / tree.ms_psize;
}

/* Seeks afresh each time, so that no cursor is open while the caller writes. */
bool ledger_next(struct ledger_rows *rows)
{
	struct txn *txn = rows->txn;
	bool started = rows->key[0];
	struct full_key full = {0};
	MDB_cursor *cursor;
	MDB_val value;

	if (!make_key(txn, rows->table, started ? rows->key : rows->prefix, &full) ||
	    !check(txn, mdb_cursor_open(txn->handle, txn->ledger->rows, &cursor)))
		return false;
	/* With its NUL, the last key sorts just after itself. */
	full.value.mv_size += started;
	bool found = check(txn, mdb_cursor_get(cursor, &full.value, &value, MDB_SET_RANGE));
	mdb_cursor_close(cursor);
	struct span key = {full.value.mv_data, full.value.mv_size};
	if (!found || key.ptr[0] != (char)rows->table ||
	    !span_starts(span_skip(key, 1), span_of(rows->prefix)))
		return false;
	text_set(rows->key, sizeof(rows->key), span_skip(key, 1));
	rows->value = (struct span){value.mv_data, value.mv_size};
	return true;
}

/* LMDB names a commit while it is still being synced, before any reader can see it. */
uint64_t ledger_version(struct ledger *ledger)
{
	MDB_envinfo info;

	mdb_env_info(ledger->env, &info);
	if (info.me_last_txnid == ledger->readable)
		return ledger->readable;
	AUTO_TXN struct txn txn = txn_read(ledger);
	return txn.broken ? info.me_last_txnid : (ledger->readable = mdb_txn_id(txn.handle));
}

/* For a file that is cut while it is in use. */
static void on_bus_error(UNUSED int signal)
{
	static const char text[] = "agc: the ledger was cut short, or the disk failed\n";
	UNUSED ssize_t written = write(STDERR_FILENO, text, sizeof(text) - 1);

	_exit(2);
}

static void on_assertion(UNUSED MDB_env *env, const char *message)
{
	fatal("the ledger is damaged (%s); restore it from a backup", message);
}

/* LMDB maps its lock file while it is sparse, and on a full disk would die of SIGBUS. */
static bool allot_lock_file(struct txn *txn)
{
	AUTO_CLOSE int fd =
		openat(txn->ledger->lock_fd, "lock.mdb", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	return fd < 0 || fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, LOCK_FILE_BYTES) == 0 ||
	       errno != ENOSPC || check(txn, errno);
}

/* On a full disk LMDB can leave half of a new file's two pages, and would never open that. */
static void drop_unfinished(const struct ledger *ledger)
{
	struct stat file;

	if (fstatat(ledger->lock_fd, "data.mdb", &file, 0) == 0 &&
	    file.st_size < 2 * sysconf(_SC_PAGESIZE))
		unlinkat(ledger->lock_fd, "data.mdb", 0);
}

static bool open_environment(struct ledger *ledger, bool create, struct error *error)
{
	struct txn setup = {.ledger = ledger};
	/* A backup that is mounted read-only can still be looked into. */
	unsigned flags = access(ledger->directory, W_OK) != 0 && errno == EROFS
				 ? MDB_RDONLY | MDB_NOLOCK
				 : MDB_NOTLS;

	if (!directory_ensure(ledger->directory, error))
		return false;
	ledger->lock_fd = open(ledger->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (ledger->lock_fd < 0)
		return fail_errno(error, "cannot open %s", ledger->directory);
	if (create && !fd_lock(ledger->lock_fd, "the ledger", error))
		return false;
	if (create)
		drop_unfinished(ledger);
	if (allot_lock_file(&setup) && check(&setup, mdb_env_create(&ledger->env)) &&
	    check(&setup, mdb_env_set_assert(ledger->env, on_assertion)) &&
	    check(&setup, mdb_env_set_mapsize(ledger->env, MAP_SIZE)) &&
	    check(&setup, mdb_env_set_maxreaders(ledger->env, MAX_READERS)) &&
	    check(&setup, mdb_env_open(ledger->env, ledger->directory, flags, 0600)) &&
	    check(&setup, mdb_reader_check(ledger->env, NULL)) &&
	    check(&setup, mdb_env_get_fd(ledger->env, &ledger->data_fd)) && check_length(&setup))
		fcntl(ledger->data_fd, F_SETFD, FD_CLOEXEC);
	if (create)
		fd_unlock(ledger->lock_fd);
	return txn_end(&setup, error);
}

static bool stamp_format(struct ledger *ledger, struct error *error)
{
	AUTO_FREE char *data = xasprintf("%s/data.mdb", ledger->directory);

	AUTO_TXN struct txn txn = txn_write(ledger);

	if (!ledger_get(&txn, TABLE_META, "format").ptr)
		ledger_put_number(&txn, TABLE_META, "format", LEDGER_FORMAT);
	return txn_end(&txn, error) && parent_sync(data, error);
}

static bool check_format(struct ledger *ledger, bool create, struct error *error)
{
	if (create && ledger_version(ledger) == 0 && !stamp_format(ledger, error))
		return false;
	AUTO_TXN struct txn txn = txn_read(ledger);
	int64_t format = 0;

	jspan_integer(ledger_get(&txn, TABLE_META, "format"), &format);
	if (format > LEDGER_FORMAT)
		txn_break(&txn, "it is in a newer format than this agc reads; upgrade agc");
	else if (format != LEDGER_FORMAT)
		txn_break(
			&txn,
			"it was lost or emptied; restore it from a backup, or move the home aside");
	return txn_end(&txn, error);
}

static bool open_rows(struct ledger *ledger, struct error *error)
{
	AUTO_TXN struct txn txn = txn_read(ledger);

	if (!txn.broken)
		check(&txn, mdb_dbi_open(txn.handle, NULL, 0, &ledger->rows));
	return txn_end(&txn, error);
}

struct ledger *ledger_open(const char *directory, bool create, struct error *error)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));

	ledger->directory = xstrdup(directory);
	ledger->lock_fd = -1;
	signal(SIGBUS, on_bus_error);
	if (open_environment(ledger, create, error) && open_rows(ledger, error) &&
	    check_format(ledger, create, error))
		return ledger;
	ledger_free(ledger);
	return NULL;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	if (ledger->spare_reader)
		mdb_txn_abort(ledger->spare_reader);
	if (ledger->env)
		mdb_env_close(ledger->env);
	close_pointee(&ledger->lock_fd);
	free(ledger->directory);
	free(ledger);
}
