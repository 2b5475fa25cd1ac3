#include "storages.h"

#include <atomic>
#include <utility>
#include <vector>

#include "cpu_allocator.h"
#include "shared.h"

namespace stepscope::bridge {
namespace {

// For a program that keeps every batch.
constexpr std::size_t most_foreign_storages = 1 << 14;

struct ForeignStorage {
  c10::weak_intrusive_ptr<c10::StorageImpl> storage;
  Address address;
};

struct ForeignStorages {
  std::vector<ForeignStorage> all;
  std::size_t next = 0;
};

std::atomic<std::size_t> foreign_count{0};

// The caller drops it, outside the lock: the end of a storage may need the GIL.
std::optional<ForeignStorage> take_next_if_freed() {
  const Shared<ForeignStorages> foreign;
  if (foreign->all.empty()) return std::nullopt;
  if (foreign->next >= foreign->all.size()) foreign->next = 0;
  ForeignStorage& next = foreign->all[foreign->next];
  if (!next.storage.expired()) {
    ++foreign->next;
    return std::nullopt;
  }
  std::swap(next, foreign->all.back());
  std::optional<ForeignStorage> freed{std::move(foreign->all.back())};
  foreign->all.pop_back();
  foreign_count = foreign->all.size();
  return freed;
}

void adopt_storage(const c10::Storage& storage, Address address, stepscope_category category) {
  if (address.device != STEPSCOPE_DEVICE_CPU) return;
  const auto bytes = static_cast<std::int64_t>(storage.nbytes());
  if (count_free_of(storage.unsafeGetStorageImpl()->_mutable_data_ptr_no_checks())) {
    add_earlier(address, bytes, category);
    return;
  }
  // What nobody has used yet may be a whole data set in a mapped file.
  if (category == STEPSCOPE_CATEGORY_UNKNOWN || foreign_count >= most_foreign_storages) return;
  add_foreign(address, bytes, category);
  const Shared<ForeignStorages> foreign;
  foreign->all.push_back({storage.getWeakStorageImpl(), address});
  foreign_count = foreign->all.size();
}

}  // namespace

std::optional<Address> address_of(const c10::TensorImpl& tensor) {
  c10::StorageImpl* storage = tensor.unsafe_storage().unsafeGetStorageImpl();
  if (storage == nullptr) return std::nullopt;
  // The other accessors throw for some tensors, and copy those that share their data.
  const c10::DataPtr& data = storage->_mutable_data_ptr_no_checks();
  if (data.get() == nullptr) return std::nullopt;
  if (data.device().is_cpu()) return Address{STEPSCOPE_DEVICE_CPU, data.get()};
  if (data.device().is_cuda()) return Address{data.device().index(), data.get()};
  return std::nullopt;
}

void check_next_foreign_storage() {
  if (foreign_count.load(std::memory_order_relaxed) == 0) return;
  if (const auto freed = take_next_if_freed()) remove_foreign(freed->address);
}

// Returns false if it failed.
extern "C" STEPSCOPE_API bool stepscope_bridge_categorize(const c10::TensorImpl* const* tensors,
                                                          std::size_t count,
                                                          stepscope_category category) {
  try {
    // A new storage may lie where a freed one did.
    for (std::size_t left = 2 * foreign_count; left > 0; --left) check_next_foreign_storage();
    for (std::size_t at = 0; at < count; ++at) {
      const c10::TensorImpl* tensor = tensors[at];
      const std::optional<Address> address = address_of(*tensor);
      if (address && !learn_category(*address, category))
        adopt_storage(tensor->unsafe_storage(), *address, category);
    }
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace stepscope::bridge
