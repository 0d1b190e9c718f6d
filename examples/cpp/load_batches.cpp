// Loads shuffled batches with no Python, and prints the sum of one field.
//
//     load_batches atlas.h5ad X

#include <batchmill/batchmill.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: load_batches FILE FIELD\n";
    return 2;
  }
  const std::string field = argv[2];
  try {
    const batchmill::Dataset dataset = batchmill::open(argv[1], {.fields = {{field}}});
    batchmill::Loader loader(dataset,
                             {.batch_size = 256,
                              .shuffle = batchmill::Shuffle::Auto,
                              .transforms = {batchmill::cast(field, batchmill::DType::Float64)}});
    double sum = 0;
    for (const batchmill::Batch& batch : loader.epoch()) {
      for (const double value : batch.array(field).values<double>()) sum += value;
    }
    const batchmill::Stats stats = loader.stats();
    std::cout << stats.rows << " rows in " << stats.batches << " batches, sum " << sum << '\n';
  } catch (const batchmill::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
