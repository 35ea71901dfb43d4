#include "diagnose/jacobian.h"

#include <algorithm>
#include <array>
#include <utility>

#include "linear/design_loader.h"
#include "linear/kernels.h"
#include "objective/row_pass.h"

namespace thetahat {
namespace {

// Calls make_reader() once a partition, and the reader on each of that partition's blocks.
template <typename MakeReader>
void run_blocks(Index rows, int partitions, ThreadPool& thread_pool,
                const JacobianRows::Visit& visit, const MakeReader& make_reader) {
  const Index blocks = (rows + kBlockRows - 1) / kBlockRows;
  thread_pool.run(partitions, [&](Index partition, int) {
    auto read = make_reader();
    for (Index block = blocks * partition / partitions;
         block < blocks * (partition + 1) / partitions; ++block) {
      visit(static_cast<int>(partition), block * kBlockRows, read(block * kBlockRows));
      if (block % 16 == 15) thread_pool.check();
    }
  });
}

class OfDesign : public JacobianRows {
 public:
  OfDesign(Design design, const RowView& rows)
      : JacobianRows({rows.size, design.width(), design.row_cost()}),
        design_(std::move(design)),
        rows_(rows) {}

  void run(int partitions, ThreadPool& thread_pool, const Visit& visit) const override {
    run_blocks(shape.rows, partitions, thread_pool, visit, [&] {
      return [this, loader = DesignLoader(design_)](Index from) mutable -> DesignBlock& {
        return loader.load(rows_.slice(from, kBlockRows));
      };
    });
  }

 private:
  Design design_;
  RowView rows_;
};

class Stored : public JacobianRows {
 public:
  Stored(const double* cells, Index rows, int width)
      : JacobianRows({rows, width, 1 + 0.05 * width * width}), cells_(cells) {}

  void run(int partitions, ThreadPool& thread_pool, const Visit& visit) const override {
    run_blocks(shape.rows, partitions, thread_pool, visit, [&] {
      return [this, block = DesignBlock()](Index from) mutable -> DesignBlock& {
        block.rows = static_cast<int>(std::min<Index>(kBlockRows, shape.rows - from));
        block.dense.resize(shape.width);
        for (int j = 0; j < shape.width; ++j) block.dense[j] = {cells_ + j * shape.rows + from, j};
        return block;
      };
    });
  }

 private:
  const double* cells_;
};

class OfModel : public JacobianRows {
 public:
  OfModel(std::vector<RowTerm> terms, Vector theta)
      : JacobianRows(shape_of(terms, count_of(theta))),
        terms_(std::move(terms)),
        theta_(std::move(theta)) {}

  void run(int partitions, ThreadPool& thread_pool, const Visit& visit) const override {
    Index first = 0;
    for (const RowTerm& term : terms_) {
      RowPass({term}, thread_pool)
          .run(theta_.data(), 1, partitions, [&](int k, int, RowEvaluator& block) {
            visit(k, first + block.position(), block.jacobian());
          });
      first += term.rows.view.size;
    }
  }

 private:
  static Shape shape_of(const std::vector<RowTerm>& terms, int width) {
    Shape result{0, width};
    for (const RowTerm& term : terms) {
      result.rows += term.rows.view.size;
      result.row_cost = std::max(result.row_cost, term.function->row_cost(1));
      int covered = 0;
      for (const Slot& slot : term.function->slots()) covered += slot.size;
      result.repeats = result.repeats || covered > width;
    }
    return result;
  }

  std::vector<RowTerm> terms_;
  Vector theta_;
};

class Mapped : public JacobianRows {
 public:
  Mapped(JacobianPointer inner, Matrix map)
      : JacobianRows({inner->shape.rows, static_cast<int>(map.columns()),
                      inner->shape.row_cost + 0.15 * map.size()}),
        inner_(std::move(inner)),
        map_(std::move(map)) {}

  void run(int partitions, ThreadPool& thread_pool, const Visit& visit) const override {
    std::vector<Matrix> cells(partitions);
    std::vector<DesignBlock> blocks(partitions);
    inner_->run(partitions, thread_pool, [&](int k, Index from, const DesignBlock& block) {
      if (cells[k].rows() < block.rows) cells[k].reset(block.rows, shape.width);
      blocks[k].rows = block.rows;
      blocks[k].dense.resize(shape.width);
      for (int j = 0; j < shape.width; ++j) {
        multiply(block, map_.column(j), cells[k].column(j));
        blocks[k].dense[j] = {cells[k].column(j), j};
      }
      visit(k, from, blocks[k]);
    });
  }

 private:
  JacobianPointer inner_;
  Matrix map_;
};

// Filters successive blocks. A factor stays sparse, as its own row and the one before.
class BlockFilter {
 public:
  DesignBlock& apply(const DesignBlock& x, const double* own, const double* previous) {
    dense_.resize(x.dense.size());
    coded_.resize(x.coded.size());
    out_.rows = x.rows;
    out_.dense.clear();
    out_.coded.clear();
    const LinearKernels& kernels = linear_kernels();
    for (int j = 0; j < count_of(x.dense); ++j) {
      Dense& column = dense_[j];
      const double* values = x.dense[j].values;
      lag(values, previous, x.rows, column.last, lagged_.data());
      kernels.product(values, own, x.rows, column.values.data());
      kernels.difference(column.values.data(), lagged_.data(), x.rows, column.values.data());
      out_.dense.push_back({column.values.data(), x.dense[j].position});
    }
    for (int j = 0; j < count_of(x.coded); ++j) {
      Coded& run = coded_[j];
      const CodedColumns& source = x.coded[j];
      const double* values = source.values != nullptr ? source.values : BlockBuffers::ones();
      kernels.product(values, own, x.rows, run.values.data());
      lag(values, previous, x.rows, run.last, run.lagged.data());
      kernels.difference(BlockBuffers::zeros(), run.lagged.data(), x.rows, run.lagged.data());
      run.codes[0] = std::exchange(run.last_code, source.codes[x.rows - 1]);
      std::copy_n(source.codes, x.rows - 1, run.codes.data() + 1);
      out_.coded.push_back({source.codes, run.values.data(), source.position});
      out_.coded.push_back({run.codes.data(), run.lagged.data(), source.position});
    }
    return out_;
  }

 private:
  using Block = std::array<double, kBlockRows>;
  struct Dense {
    Block values;
    double last = 0;
  };
  struct Coded : Dense {
    Block lagged;
    std::array<int, kBlockRows> codes;
    int last_code = -1;
  };

  static void lag(const double* values, const double* factors, int rows, double& last,
                  double* out) {
    out[0] = factors[0] * std::exchange(last, values[rows - 1]);
    linear_kernels().product(values, factors + 1, rows - 1, out + 1);
  }

  std::vector<Dense> dense_;
  std::vector<Coded> coded_;
  Block lagged_;
  DesignBlock out_;
};

class Filtered : public JacobianRows {
 public:
  // No cost is declared, since each row needs the one before and so there is only one partition.
  Filtered(const JacobianRows& inner, const Filter& filter)
      : JacobianRows({inner.shape.rows, inner.shape.width, 0, true}),
        inner_(inner),
        filter_(filter) {}

  void run(int, ThreadPool& thread_pool, const Visit& visit) const override {
    BlockFilter blocks;
    inner_.run(1, thread_pool, [&](int, Index from, const DesignBlock& block) {
      visit(0, from, blocks.apply(block, filter_.own + from, filter_.previous + from));
    });
  }

 private:
  const JacobianRows& inner_;
  Filter filter_;
};

}  // namespace

int JacobianRows::partitions(Index accumulator) const {
  const double worthwhile =
      std::min(shape.rows * shape.row_cost / (20.0 * accumulator + 1), 3e7 / (accumulator + 1.0));
  return RowPartition(shape.rows, shape.row_cost,
                      static_cast<int>(std::clamp(worthwhile, 1.0, 32.0)))
      .count();
}

JacobianPointer design_jacobian(Design design, const RowView& rows) {
  return std::make_unique<OfDesign>(std::move(design), rows);
}

JacobianPointer stored_jacobian(const double* cells, Index rows, int width) {
  return std::make_unique<Stored>(cells, rows, width);
}

JacobianPointer model_jacobian(std::vector<RowTerm> terms, Vector theta) {
  return std::make_unique<OfModel>(std::move(terms), std::move(theta));
}

JacobianPointer mapped_jacobian(JacobianPointer inner, Matrix map) {
  return std::make_unique<Mapped>(std::move(inner), std::move(map));
}

JacobianPointer filtered_jacobian(const JacobianRows& inner, const Filter& filter) {
  return std::make_unique<Filtered>(inner, filter);
}

Vector filtered(const double* values, Index rows, const Filter& filter) {
  Vector result(rows);
  for (Index i = 0; i < rows; ++i) {
    result[i] = filter.own[i] * values[i] - (i > 0 ? filter.previous[i] * values[i - 1] : 0);
  }
  return result;
}

}  // namespace thetahat
