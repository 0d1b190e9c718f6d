// Loads shuffled batches with no Python, and prints the sum of one field. With a size, the field
// holds encoded images.
//
//     load_batches atlas.h5ad X
//     load_batches photos/ image 224

#include <batchmill/batchmill.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: load_batches FILE FIELD [SIZE]\n";
    return 2;
  }
  const std::string field = argv[2];
  try {
    const batchmill::Dataset dataset = batchmill::open(argv[1], {.fields = {{field}}});
    batchmill::LoaderOptions options{.batch_size = 256, .shuffle = batchmill::Shuffle::Auto};
    if (argc == 4) {
      const std::int64_t size = std::stoll(argv[3]);
      options.transforms = {batchmill::decode_image(field), batchmill::resize(field, {size, size})};
    }
    options.transforms.push_back(batchmill::cast(field, batchmill::DType::Float64));
    batchmill::Loader loader(dataset, options);
    double sum = 0;
    for (const batchmill::Batch& batch : loader.epoch()) {
      for (const double value : batch.array(field).values<double>()) sum += value;
    }
    const batchmill::Stats stats = loader.stats();
    std::cout << stats.rows << " rows in " << stats.batches << " batches, sum " << sum << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
