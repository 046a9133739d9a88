#include "trace/format/network.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "schema/network.h"

namespace trace::format {
namespace {

using schema::Packet;

static_assert(sizeof(sockaddr_un) == schema::kSocketAddressSize);

const std::vector<schema::Enumerator>& family_names() {
  static const std::vector<schema::Enumerator> kNames = {
      {"AF_UNSPEC", AF_UNSPEC}, {"AF_UNIX", AF_UNIX},           {"AF_INET", AF_INET},
      {"AF_INET6", AF_INET6},   {"AF_NETLINK", AF_NETLINK},     {"AF_PACKET", AF_PACKET},
      {"AF_CAN", AF_CAN},       {"AF_BLUETOOTH", AF_BLUETOOTH}, {"AF_TIPC", AF_TIPC},
      {"AF_ALG", AF_ALG},       {"AF_VSOCK", AF_VSOCK},         {"AF_XDP", AF_XDP}};
  return kNames;
}

template <typename Struct>
Struct copy_of(std::string_view bytes) {
  Struct copy{};
  std::memcpy(&copy, bytes.data(), sizeof copy);
  return copy;
}

std::string ip_text(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(family, address, text.data(), text.size());
}

std::string with_port(const std::string& address, std::uint16_t big_endian_port) {
  const bool is_ipv6 = address.find(':') != std::string::npos;
  return fmt::format("{}:{}", is_ipv6 ? '[' + address + ']' : address, ntohs(big_endian_port));
}

std::string mapped_text(const Packet::Address& address) {
  constexpr std::size_t kMappedOffset = 12;
  const auto whole = std::bit_cast<in6_addr>(address);
  return IN6_IS_ADDR_V4MAPPED(&whole) ? ip_text(AF_INET, &address[kMappedOffset])
                                      : ip_text(AF_INET6, &whole);
}

std::string protocol_name(std::uint8_t number) {
  static constexpr auto kNames =
      std::to_array<std::pair<int, const char*>>({{IPPROTO_ICMP, "icmp"},
                                                  {IPPROTO_IGMP, "igmp"},
                                                  {IPPROTO_IPIP, "ipip"},
                                                  {IPPROTO_TCP, "tcp"},
                                                  {IPPROTO_UDP, "udp"},
                                                  {IPPROTO_IPV6, "ipv6"},
                                                  {IPPROTO_GRE, "gre"},
                                                  {IPPROTO_ESP, "esp"},
                                                  {IPPROTO_AH, "ah"},
                                                  {IPPROTO_ICMPV6, "icmp6"},
                                                  {IPPROTO_SCTP, "sctp"}});
  for (const auto& [known, name] : kNames) {
    if (known == number) return name;
  }
  return fmt::format("proto{}", number);
}

std::optional<std::string> spell_protocol(std::string_view bytes) {
  return protocol_name(base::load<std::uint8_t>(bytes.data()));
}

std::optional<std::string> spell_mapped(std::string_view bytes) {
  return mapped_text(copy_of<Packet::Address>(bytes));
}

/// An abstract name starts with a NUL, which is written "@".
std::optional<std::string> spell_socket_address(std::string_view bytes) {
  const auto family = base::load<sa_family_t>(bytes.data());
  if (family == AF_INET) return ip_text(family, &bytes[offsetof(sockaddr_in, sin_addr)]);
  if (family == AF_INET6) return ip_text(family, &bytes[offsetof(sockaddr_in6, sin6_addr)]);
  if (family != AF_UNIX) return std::nullopt;
  std::string path(bytes.substr(offsetof(sockaddr_un, sun_path)));
  if (path[0] == '\0' && path[1] != '\0') path[0] = '@';
  return path.substr(0, path.find('\0'));
}

Field number_member(const char* name, std::uint32_t offset, std::uint8_t size) {
  return {.name = name, .width = size, .offset = offset, .size = size};
}

Field port_member(const char* name, std::uint32_t offset, Field::Variant variant) {
  Field field = number_member(name, offset, sizeof(in_port_t));
  field.order = std::endian::big;
  field.variant = variant;
  return field;
}

Field spelled_member(const char* name, std::uint32_t offset, std::uint32_t size,
                     Field::Speller speller, std::optional<Field::Variant> variant) {
  return {.name = name,
          .kind = Value::Kind::text,
          .width = 1,
          .offset = offset,
          .size = size,
          .variant = variant,
          .speller = speller};
}

/// "udp A:P > B:Q", with what is known of the transport's header.
std::string flow_text(const Packet& packet) {
  const std::string protocol = protocol_name(packet.protocol);
  const std::string source = mapped_text(packet.source);
  const std::string destination = mapped_text(packet.destination);
  if (packet.transport == Packet::kPorts) {
    return fmt::format("{} {} > {}", protocol, with_port(source, packet.source_port),
                       with_port(destination, packet.destination_port));
  }
  std::string text = fmt::format("{} {} > {}", protocol, source, destination);
  if (packet.transport == Packet::kIcmp) {
    const unsigned both = ntohs(packet.source_port);
    text += fmt::format(" type={} code={}", both >> 8, both & 0xff);
  }
  if (packet.transport == Packet::kLaterFragment) text += " (fragment)";
  if (packet.transport == Packet::kUnread) text += " (transport header not set)";
  return text;
}

}  // namespace

std::vector<Field> socket_address_members() {
  Field family = number_member("family", 0, sizeof(sa_family_t));
  family.display = schema::Display::enumeration;
  family.enumerators = family_names();
  return {family, spelled_member("addr", 0, schema::kSocketAddressSize, spell_socket_address, {}),
          port_member("port", offsetof(sockaddr_in, sin_port), {0, {AF_INET, AF_INET6}})};
}

std::vector<Field> packet_members() {
  const Field::Variant is_ip{offsetof(Packet, network), {Packet::kIpv4, Packet::kIpv6}};
  const Field::Variant has_ports{offsetof(Packet, transport), {Packet::kPorts, Packet::kPorts}};
  constexpr std::uint32_t kSize = sizeof(Packet::Address);
  return {spelled_member("proto", offsetof(Packet, protocol), 1, spell_protocol, is_ip),
          spelled_member("saddr", offsetof(Packet, source), kSize, spell_mapped, is_ip),
          port_member("sport", offsetof(Packet, source_port), has_ports),
          spelled_member("daddr", offsetof(Packet, destination), kSize, spell_mapped, is_ip),
          port_member("dport", offsetof(Packet, destination_port), has_ports),
          number_member("len", offsetof(Packet, length), sizeof Packet::length)};
}

void add_socket_address(Buffer& out, std::string_view bytes) {
  if (bytes.size() < schema::kSocketAddressSize) return out.add("(fault)");
  const auto family = base::load<sa_family_t>(bytes.data());
  const std::optional<std::string> address = spell_socket_address(bytes);
  if (family == AF_UNIX) return out.add_escaped(address->empty() ? "(unnamed)" : *address);
  if (address)
    return out.add(
        with_port(*address, base::load<in_port_t>(&bytes[offsetof(sockaddr_in, sin_port)])));
  const auto known = std::ranges::find(family_names(), family, &schema::Enumerator::number);
  out.add(known != family_names().end() ? known->name : fmt::format("(family {})", family));
}

void add_packet(Buffer& out, std::string_view bytes) {
  if (bytes.size() < sizeof(Packet)) return out.add("(fault)");
  const auto packet = copy_of<Packet>(bytes);
  if (packet.network == Packet::kIpv4 || packet.network == Packet::kIpv6) {
    out.add(flow_text(packet));
  } else if (packet.network == Packet::kNotIp) {
    out.add(fmt::format("ethertype {:#06x}", ntohs(packet.ether_type)));
  } else {
    out.add("(network header not set)");
  }
  out.add(" len=");
  out.add_decimal(packet.length);
}

}  // namespace trace::format
