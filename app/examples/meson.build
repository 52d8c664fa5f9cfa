foreach name : ['callback', 'datagram', 'echo_client', 'echo_server', 'hello', 'read_file', 'xrc']
  programs += executable(name, name + '.c', dependencies: [dpverbs_dep, dependency('threads')])
endforeach
