larder_folder(larder_resolver_local
  SOURCES adguard_form.cpp block_list.cpp hosts.cpp list_file.cpp local_files.cpp local_reply.cpp name_rules.cpp
          pattern_rules.cpp rpz_form.cpp server_forms.cpp
  USES larder_resolver_config)
