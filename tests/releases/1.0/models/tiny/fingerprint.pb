ã­¢ö™¡’Ñ¤ò˜ªÂ«¦¾îı ¡õ™±ã§(ˆİ£ÑÌœ¼‰¤2:'164586159656971118301623888632207053709Â>¹
tf_fingerprint_ext€Dfp1:f0e698bc0a1f270b866380939cd2ffb0a1ddbcf0949f9fd7fb9116abc188034b ¼²UDØé×Ê`ä0T@KÁè¢ U®Õá*" ¡Ò=LjIdng‹Z=Lš5¤6Tíâj*­¶I7* ®ñ–Ùs‘%Ô,zéŞ³ƒø­ÛQb#k½ìaæúzp2 ŸÎ&Ï`'1ú\€sş‰Æ°ˆE¿h¸ÙWŠ?‡èJ“T‹: ²´"¤4¤˜
«®’Gá‰Q¥mÕ¿O«”.¸«ÄpÆB6
assets/vocab.txt x„­%_ëËØ.¸ô¸yb‰EŸÍ©36+w ãB5
saved_model.pbŠ@ *Ã))ã¹óÑæeü"MuçeXİEk}ƒOŠÿLÏBN
'variables/variables.data-00000-of-00001 9~¨wX &5tè@ñ‚î`m­…–%!“PòiôB@
variables/variables.indexÀ QM,–6Q8cõı`o%µ1ò»£9çD^‡Ó$cÆKoEJD
_CHECKPOINTABLE_OBJECT_GRAPH" S©Eòäà`œ}ù2òĞåq¤´ÔIm¶[‰»ñóÑu(JE
w/.ATTRIBUTES/VARIABLE_VALUE" -ÂŒ™ÄûŞ‡ ‹²«ttÅ²ÅQx4÷„Z–ŞB‰)c Àæñ:O	_,„Â÷‡GRâ<Ş	î‹‘&|‰Ë!œ= µö