// Checksums, by which a fit detects that its data have changed.
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "convert_cells.h"
#include "convert_rows.h"

using namespace thetahat;

namespace {

std::uint64_t mix(std::uint64_t state, std::uint64_t value) {
  state = (state ^ value) * 0x9E3779B97F4A7C15ULL;
  return state ^ (state >> 32);
}

std::uint64_t get_bits(double value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

// The 52 bits of a hash that a double holds exactly.
double to_checksum(std::uint64_t hash) { return static_cast<double>(hash >> 12); }

// 1 for NA.
std::uint64_t hash_string(SEXP string) {
  if (string == NA_STRING) return 1;
  std::uint64_t state = 2;
  const char* text = Rf_getCharCE(string) == CE_BYTES ? CHAR(string) : Rf_translateCharUTF8(string);
  for (; *text != 0; ++text) state = mix(state, static_cast<unsigned char>(*text));
  return state;
}

// Four interleaved states hide the multiplier's latency.
template <typename Word>
std::uint64_t checksum(Index size, Index step, const Word& word) {
  std::uint64_t a = 1;
  std::uint64_t b = 2;
  std::uint64_t c = 3;
  std::uint64_t d = 4;
  Index i = 0;
  for (; i + 3 * step < size; i += 4 * step) {
    a = mix(a, word(i));
    b = mix(b, word(i + step));
    c = mix(c, word(i + 2 * step));
    d = mix(d, word(i + 3 * step));
  }
  for (; i < size; i += step) a = mix(a, word(i));
  return mix(mix(mix(mix(size, a), b), c), d);
}

}  // namespace

// A number that depends on the values in the rows `index` and on their order, and is the same in
// any process. Unless `full`, only a sample of each long column is read.
// [[Rcpp::export(rng = false)]]
double cpp_checksum(SEXP columns, SEXP index, int row_count, bool full, int threads) {
  const std::vector<Cells> cells = cells_of(columns);
  const RowsFromR selection(index, row_count);
  const RowView rows = selection.view();
  std::vector<std::uint64_t> sums(cells.size());
  const auto hash_column = [&](const Cells& column, const auto& hash_cell) {
    const bool is_indexed = rows.index != nullptr && row_count > 0 && column.size % row_count == 0;
    const Index size = is_indexed ? column.size / row_count * rows.size : column.size;
    const Index step = full ? 1 : 1 + size / 256;
    if (!is_indexed) return checksum(size, step, hash_cell);
    return checksum(size, step, [&](Index i) {
      return hash_cell(size == rows.size ? rows[i]
                                         : i / rows.size * row_count + rows[i % rows.size]);
    });
  };
  ThreadPool thread_pool(full ? useful_threads(cells, threads) : 1);
  thread_pool.run(count_of(cells), [&](Index j, int) {
    const Cells& column = cells[j];
    if (column.whole != nullptr) {
      sums[j] = hash_column(column, [&](Index i) { return column.whole[i]; });
    } else if (column.real != nullptr) {
      sums[j] = hash_column(column, [&](Index i) { return get_bits(column.real[i]); });
    }
  });
  std::uint64_t total = 0;
  for (int j = 0; j < count_of(cells); ++j) {
    if (cells[j].text != nullptr) {
      sums[j] = hash_column(cells[j], [&](Index i) {
        // Only ASCII counts, since loading a saved fit may change the encoding.
        std::uint64_t state = 1;
        for (const char* letter = CHAR(cells[j].text[i]); *letter != 0; ++letter) {
          if (static_cast<unsigned char>(*letter) < 128) state = mix(state, *letter);
        }
        return state;
      });
    }
    total = mix(total, sums[j]);
  }
  return to_checksum(total);
}

// A checksum of each string, whatever its encoding.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector cpp_hash_strings(const Rcpp::CharacterVector& strings) {
  Rcpp::NumericVector hashes(strings.size());
  for (Index i = 0; i < strings.size(); ++i) hashes[i] = to_checksum(hash_string(strings[i]));
  return hashes;
}

// The sum of a hash of each row, modulo 2^52, which does not depend on the order of the rows.
// Numbers count by their value whatever their type, and a factor by its labels.
// [[Rcpp::export(rng = false)]]
double cpp_unordered_checksum(SEXP columns, int row_count) {
  const std::vector<Cells> cells = cells_of(columns);
  std::vector<std::uint64_t> hashes(row_count, 1);
  const auto add_column = [&](const Cells& column, const auto& hash_cell) {
    for (Index offset = 0; row_count > 0 && offset + row_count <= column.size;
         offset += row_count) {
      for (Index i = 0; i < row_count; ++i) hashes[i] = mix(hashes[i], hash_cell(offset + i));
    }
  };
  const auto hash_number = [](double value) { return std::isnan(value) ? 1 : get_bits(value + 0); };
  for (int j = 0; j < count_of(cells); ++j) {
    const Cells& column = cells[j];
    SEXP levels = Rf_getAttrib(VECTOR_ELT(columns, j), R_LevelsSymbol);
    if (column.text != nullptr) {
      add_column(column, [&](Index i) { return hash_string(column.text[i]); });
    } else if (column.real != nullptr) {
      add_column(column, [&](Index i) { return hash_number(column.real[i]); });
    } else if (Rf_isString(levels)) {
      std::vector<std::uint64_t> labels(Rf_xlength(levels));
      for (int k = 0; k < count_of(labels); ++k) labels[k] = hash_string(STRING_ELT(levels, k));
      add_column(column, [&](Index i) {
        const int code = column.whole[i];
        return code >= 1 && code <= count_of(labels) ? labels[code - 1] : 1;
      });
    } else {
      add_column(column, [&](Index i) {
        return hash_number(column.whole[i] == NA_INTEGER ? kNaN : column.whole[i]);
      });
    }
  }
  std::uint64_t total = 0;
  for (const std::uint64_t hash : hashes) total += mix(hash, 0) >> 12;
  return static_cast<double>(total & ((std::uint64_t{1} << 52) - 1));
}
