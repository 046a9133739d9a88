#include "trace/model/feed.h"

namespace trace::model {

void Feed::add(std::string_view records) {
  const auto block = std::make_shared<data::Block>();
  block->bytes = records;
  block->name = session_.metadata().name();
  for (std::size_t at = 0; at < records.size();) {
    const data::Record record = data::Record::at(*block, block->bytes.data() + at);
    sorter_.add(record, session_.metadata().time_of(record));
    at += record.size;
  }
}

void Feed::deliver(Consumer& consumer) {
  sorter_.drain([&](const data::Record& record) { session_.feed(record, consumer); });
}

void Feed::end_round(Consumer& consumer) {
  sorter_.finish_round();
  deliver(consumer);
}

void Feed::finish(Consumer& consumer) {
  sorter_.release(UINT64_MAX);
  deliver(consumer);
  session_.end(consumer);
}

}  // namespace trace::model
